// Finds keys, values and plugins that this release of Slurm does not have. An unknown key on any node's line
// stops the daemons of every node.
#include "command/check/context.h"
#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

using Meant = std::optional<std::string>;

// A key, value or plugin that the config has and this release of Slurm does not.
struct UnknownTerm {
  std::string written;
  Meant right;
  bool is_of_another_release = false;
};

class SpellingChecker {
 public:
  SpellingChecker(const Cluster& cluster, const HostFacts& facts)
      : cluster_(cluster), facts_(facts), release_(cluster.release().version) {}

  Findings run() {
    for (const Line& line : cluster_.slurm_lines()) check_slurm_key(line);
    for (const Line& line : cluster_.default_lines()) check_node_keys(line);
    for (const NodeLine& node : cluster_.node_lines()) check_node_keys(node.line);
    for (const Line& line : cluster_.cgroup_lines()) check_keys(line, Vocabulary::cgroup_keys);
    // Without GresTypes, Slurm does not open gres.conf.
    if (cluster_.slurm().has("GresTypes")) {
      for (const Line& line : cluster_.gres_lines()) check_gres_keys(line);
    }
    const Keys& slurm = cluster_.slurm();
    check_plugin_names(slurm, "TaskPlugin", Vocabulary::task_plugins);
    check_plugin_names(slurm, "SelectType", Vocabulary::select_plugins);
    check_plugin_names(slurm, "ProctrackType", Vocabulary::proctrack_plugins);
    check_plugin_names(cluster_.cgroup(), "CgroupPlugin", Vocabulary::cgroup_plugins);
    check_parameters("TaskPluginParam", Vocabulary::task_parameters);
    check_parameters("SelectTypeParameters", Vocabulary::select_parameters);
    check_slurmd_parameters();
    return std::move(findings_);
  }

 private:
  // The term that was probably meant, if this is a typo. A term of another release is not a typo.
  Meant meant(Vocabulary vocabulary, std::string_view written) const {
    if (find_term(vocabulary, written) != nullptr) return std::nullopt;
    return nearest_term(vocabulary, written, release_);
  }

  UnknownTerm unknown_term(Vocabulary vocabulary, const std::string& written) const {
    return {written, meant(vocabulary, written), find_term(vocabulary, written) != nullptr};
  }

  bool may_be_new(Vocabulary vocabulary, std::string_view written) const {
    return !vocabulary_covers(release_) && find_term(vocabulary, written) == nullptr;
  }

  // In a release that is newer than pinfold, an unknown term is not wrong even if it looks like a typo.
  // HashPlugin was once new, and resembles TaskPlugin.
  bool is_wrong(Vocabulary vocabulary, std::string_view written) const {
    return !is_known(vocabulary, written, release_) && !may_be_new(vocabulary, written);
  }

  void add(Finding finding, const Line& line, Edits edits = {}) {
    findings_.push_back(found_at(std::move(finding), line, std::move(edits)));
  }

  // `edit` corrects or removes the term. It is dropped if it might lose what the admin meant.
  void add_with_edit(Finding finding, const Line& line, const UnknownTerm& term, const Edit& edit) {
    bool is_sure = true;
    if (term.right) {
      is_sure = !may_mean_another(term.written, *term.right);
      finding.remedy = message("write {} in place of {}{}", *term.right, term.written,
                               is_sure ? "" : ", if that is meant");
    } else {
      is_sure = term.is_of_another_release;
      finding.remedy = is_sure ? take_out(term.written) : message("correct {}, or take it out", term.written);
    }
    add(std::move(finding), line, is_sure ? Edits{edit} : Edits{});
  }

  // As add_with_edit, for one item in a key's list of values.
  void add_for_item(Finding finding, const Keys& keys, const char* key, const UnknownTerm& term) {
    std::vector<std::string> items = keys.items(key);
    if (term.right) std::ranges::replace(items, term.written, *term.right);
    if (!term.right) std::erase(items, term.written);
    add_with_edit(std::move(finding), keys.line(key), term, set_key(keys, {key, join(items, ",")}));
  }

  void report_key(const Line& line, std::size_t position, Vocabulary vocabulary) {
    const std::string& key = line.settings[position].key;
    const UnknownTerm term = unknown_term(vocabulary, key);
    Line corrected = term.right ? line : line.without(key);
    if (term.right) corrected.settings[position].key = *term.right;
    add_with_edit({Code::unknown_key,
                   message("Slurm {} has no key {} here, so its daemons do not start", series_, key)},
                  line, term, replace_line(line, {corrected}));
  }

  // True if all keys are known. Only the first unknown one is reported, since its edit rewrites the line.
  bool check_keys(const Line& line, Vocabulary vocabulary) {
    for (std::size_t at = 0; at < line.settings.size(); ++at) {
      const std::string& key = line.settings[at].key;
      if (!is_wrong(vocabulary, key)) continue;
      report_key(line, at, vocabulary);
      return false;
    }
    return true;
  }

  // pinfold knows few of slurm.conf's keys. It reports only typos of those, and keys of cgroup.conf.
  void check_slurm_key(const Line& line) {
    const std::string& key = line.settings.front().key;
    if (meant(Vocabulary::slurm_keys, key) && is_wrong(Vocabulary::slurm_keys, key))
      report_key(line, 0, Vocabulary::slurm_keys);
    if (lower(key).starts_with("constrain") && find_term(Vocabulary::cgroup_keys, key) != nullptr) {
      add({Code::unknown_key,
           message("{} is a key of cgroup.conf, and in slurm.conf it stops Slurm's daemons", key),
           message("move it to cgroup.conf")},
          line, {replace_line(line, {}), set_key(cluster_.cgroup(), line.settings.front())});
    }
  }

  void check_node_keys(const Line& line) {
    if (!check_keys(line, Vocabulary::node_keys)) return;
    const auto state = line.find("State");
    if (!state || !is_wrong(Vocabulary::node_states, *state)) return;
    const UnknownTerm term = unknown_term(Vocabulary::node_states, *state);
    // With the ?: operator, GCC 16 wrongly warns of a dangling pointer here.
    Line corrected = line.without("State");
    if (term.right) corrected = line.with({{"State", *term.right}});
    add_with_edit({Code::bad_value, refusal("State", *state)}, line, term, replace_line(line, {corrected}));
  }

  void check_gres_keys(const Line& line) {
    if (!check_keys(line, Vocabulary::gres_keys)) return;
    if (line.starts_with("Name") || line.starts_with("NodeName")) return;
    if (line.starts_with("AutoDetect") && line.settings.size() == 1) return;
    if (may_be_new(Vocabulary::gres_keys, line.settings.front().key)) return;
    Line corrected = line;
    for (const char* key : {"Name", "NodeName"}) {
      std::stable_partition(corrected.settings.begin(), corrected.settings.end(),
                            [&](const Setting& each) { return same_ignoring_case(each.key, key); });
    }
    Edits edits;
    if (line.find("Name") || line.find("NodeName")) edits.push_back(replace_line(line, {corrected}));
    add({Code::gres_rejected,
         message("the line starts with {}=, so slurmd does not start", line.settings.front().key),
         message("start it with NodeName= or Name=")},
        line, std::move(edits));
  }

  std::string refusal(const char* key, const std::string& written) const {
    return message("Slurm {} does not take {} in {}, so its daemons do not start", series_, written, key);
  }

  void check_parameters(const char* key, Vocabulary vocabulary) {
    const Keys& keys = cluster_.slurm();
    for (const std::string& written : keys.items(key)) {
      if (!is_wrong(vocabulary, written)) continue;
      return add_for_item({Code::bad_value, refusal(key, written)}, keys, key,
                          unknown_term(vocabulary, written));
    }
  }

  // Slurm searches this key for the parameters that it knows, and silently ignores the rest.
  void check_slurmd_parameters() {
    const Keys& keys = cluster_.slurm();
    const char* key = "SlurmdParameters";
    if (!vocabulary_covers(release_)) return;
    for (const std::string& written : keys.items(key)) {
      for (const char* right :
           {"allow_ecores", "config_override", "l3cache_as_socket", "numa_node_as_socket"}) {
        if (!resembles(written, right) || keys.mentions(key, right)) continue;
        Finding finding{
            Code::bad_value, message("Slurm ignores {} in {}", written, key), {}, Severity::warning};
        if (has_one_node(cluster_)) {
          add_for_item(finding, keys, key, {written, right});
          continue;
        }
        // There is no edit, since the cluster works without the parameter, which changes how every node
        // counts its CPUs.
        finding.remedy = message("write {} in place of {}, once every node's line fits it", right, written);
        add(finding, keys.line(key));
      }
    }
  }

  void check_plugin_names(const Keys& keys, const char* key, Vocabulary vocabulary) {
    const bool is_task = vocabulary == Vocabulary::task_plugins;
    if (is_task && cluster_.release().none_cancels_task_plugins && keys.mentions(key, "none")) return;
    for (const std::string& written : is_task ? keys.items(key) : std::vector{keys.value(key)}) {
      const std::string name = is_task && !written.starts_with("task/") ? "task/" + written : written;
      // Slurm builds this one only on a Cray.
      const bool is_not_built = name == "proctrack/cray_aries" && lacks_plugin(facts_, name);
      if (written.empty() || (is_known(vocabulary, name, release_) && !is_not_built)) continue;
      if (facts_.plugins && std::ranges::count(*facts_.plugins, name) > 0) continue;  // the site's own
      if (may_be_new(vocabulary, name) && !lacks_plugin(facts_, name)) continue;
      const UnknownTerm term{written, successor(vocabulary, name), find_term(vocabulary, name) != nullptr};
      if (facts_.plugins || term.right || term.is_of_another_release) {
        const std::string text =
            message("Slurm {} has no plugin {}, so slurmd or slurmctld does not start", series_, written);
        return add_for_item({Code::unknown_plugin, text}, keys, key, term);
      }
      return add(
          {Code::unknown_plugin,
           message("{} is not one of Slurm's plugins, so slurmd starts only if the site has installed it",
                   written),
           message("correct the name, or check on the node"), Severity::warning},
          keys.line(key));
    }
  }

  Meant successor(Vocabulary vocabulary, const std::string& name) const {
    if (name == "select/cons_res") return "select/cons_tres";
    for (const char* kind : {"select/", "proctrack/", "cgroup/"}) {
      if (is_known(vocabulary, kind + name, release_)) return kind + name;
    }
    return meant(vocabulary, name);
  }

  const Cluster& cluster_;
  const HostFacts& facts_;
  unsigned release_;
  std::string series_ = series_text(release_);
  Findings findings_;
};

}  // namespace

Findings check_spelling(const Cluster& cluster, const HostFacts& facts) {
  return SpellingChecker(cluster, facts).run();
}

}  // namespace pinfold
