// Keys, words and plugins that this release of Slurm does not have. One on any node's line stops every
// daemon.
#include "command/check/context.h"
#include "command/slurmconf/release.h"
#include "command/slurmconf/vocabulary.h"

namespace pinfold {
namespace {

class WordChecker {
 public:
  WordChecker(const Cluster& cluster, const HostFacts& facts)
      : cluster_(cluster), facts_(facts), release_(cluster.release().version) {}

  Findings run() {
    for (const Line& line : cluster_.slurm_lines()) check_slurm_key(line);
    for (const Line& line : cluster_.default_lines()) check_node_words(line);
    for (const NodeLine& node : cluster_.node_lines()) check_node_words(node.line);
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
  // The word that was meant, where this is a slip. A word of another release is no slip.
  std::optional<std::string> meant(Vocabulary vocabulary, std::string_view word) const {
    if (find_term(vocabulary, word) != nullptr) return std::nullopt;
    return nearest_term(vocabulary, word, release_);
  }

  // Of a release later than any that pinfold knows, only a slip is surely wrong.
  bool is_wrong(Vocabulary vocabulary, std::string_view word) const {
    if (is_known(vocabulary, word, release_)) return false;
    return vocabulary_covers(release_) || find_term(vocabulary, word) != nullptr || meant(vocabulary, word);
  }

  static std::string replacement(std::string_view word, const std::optional<std::string>& right) {
    if (right) return message("write {} in place of {}", *right, word);
    return message("take {} out", word);
  }

  void report_key(const Line& line, std::size_t position, const std::optional<std::string>& right) {
    const std::string& key = line.settings[position].key;
    Line corrected = line;
    if (right) {
      corrected.settings[position].key = *right;
    } else {
      corrected = line.without(key);
    }
    findings_.push_back(found_at(
        {Code::unknown_key,
         message("Slurm {} has no key {} here, so its daemons do not start", series_text(release_), key),
         replacement(key, right)},
        line, {replace_line(line, {corrected})}));
  }

  // Only the first on a line, since each remedy rewrites the line.
  bool check_keys(const Line& line, Vocabulary vocabulary) {
    for (std::size_t at = 0; at < line.settings.size(); ++at) {
      const std::string& key = line.settings[at].key;
      if (!is_wrong(vocabulary, key)) continue;
      report_key(line, at, meant(vocabulary, key));
      return false;
    }
    return true;
  }

  // slurm.conf has hundreds of keys that are none of pinfold's business.
  void check_slurm_key(const Line& line) {
    const std::string& key = line.settings.front().key;
    if (const auto right = meant(Vocabulary::slurm_keys, key)) report_key(line, 0, right);
    if (lower(key).starts_with("constrain") && find_term(Vocabulary::cgroup_keys, key) != nullptr) {
      Finding finding{Code::unknown_key,
                      message("{} is a key of cgroup.conf, and in slurm.conf it stops Slurm's daemons", key),
                      message("move it to cgroup.conf")};
      Edits edits{replace_line(line, {}), set_key(cluster_.cgroup(), line.settings.front())};
      findings_.push_back(found_at(std::move(finding), line, std::move(edits)));
    }
  }

  void check_node_words(const Line& line) {
    if (!check_keys(line, Vocabulary::node_keys)) return;
    const auto state = line.find("State");
    if (!state || !is_wrong(Vocabulary::node_states, *state)) return;
    const auto right = meant(Vocabulary::node_states, *state);
    // Not with ?:, in which GCC 16 takes the list for a dangling pointer.
    Line corrected = line.without("State");
    if (right) corrected = line.with({{"State", *right}});
    findings_.push_back(found_at(bad_word("State", *state, right), line, {replace_line(line, {corrected})}));
  }

  void check_gres_keys(const Line& line) {
    if (!check_keys(line, Vocabulary::gres_keys)) return;
    if (line.starts_with("Name") || line.starts_with("NodeName")) return;
    if (line.starts_with("AutoDetect") && line.settings.size() == 1) return;
    Line corrected = line;
    for (const char* key : {"Name", "NodeName"}) {
      std::stable_partition(corrected.settings.begin(), corrected.settings.end(),
                            [&](const Setting& each) { return same_word(each.key, key); });
    }
    Edits edits;
    if (line.find("Name") || line.find("NodeName")) edits.push_back(replace_line(line, {corrected}));
    findings_.push_back(
        found_at({Code::gres_rejected,
                  message("the line starts with {}=, so slurmd does not start", line.settings.front().key),
                  message("start it with NodeName= or Name=")},
                 line, std::move(edits)));
  }

  Finding bad_word(const char* key, const std::string& word, const std::optional<std::string>& right) const {
    return {Code::bad_value,
            message("Slurm {} does not take {} in {}, so its daemons do not start", series_text(release_),
                    word, key),
            replacement(word, right)};
  }

  static Edit with_word_replaced(const Keys& keys, const char* key, const std::string& word,
                                 const std::optional<std::string>& right) {
    std::vector<std::string> words = keys.words(key);
    if (right) std::ranges::replace(words, word, *right);
    if (!right) std::erase(words, word);
    return set_key(keys, {key, join(words, ",")});
  }

  void check_parameters(const char* key, Vocabulary vocabulary) {
    const Keys& keys = cluster_.slurm();
    for (const std::string& word : keys.words(key)) {
      if (!is_wrong(vocabulary, word)) continue;
      const auto right = meant(vocabulary, word);
      findings_.push_back(
          found_at(bad_word(key, word, right), keys.line(key), {with_word_replaced(keys, key, word, right)}));
      return;
    }
  }

  // Slurm looks for its words in this key, and passes over all else in silence.
  void check_slurmd_parameters() {
    const Keys& keys = cluster_.slurm();
    const char* key = "SlurmdParameters";
    for (const std::string& word : keys.words(key)) {
      for (const char* right :
           {"allow_ecores", "config_override", "l3cache_as_socket", "numa_node_as_socket"}) {
        if (!resembles(word, right) || keys.mentions(key, right)) continue;
        const Finding finding{Code::bad_value, message("Slurm ignores {} in {}", word, key),
                              replacement(word, right), Severity::warning};
        findings_.push_back(found_at(finding, keys.line(key), {with_word_replaced(keys, key, word, right)}));
      }
    }
  }

  void check_plugin_names(const Keys& keys, const char* key, Vocabulary vocabulary) {
    const bool is_task = vocabulary == Vocabulary::task_plugins;
    if (is_task && cluster_.release().none_cancels_task_plugins && keys.mentions(key, "none")) return;
    for (const std::string& word : is_task ? keys.words(key) : std::vector{keys.value(key)}) {
      const std::string name = is_task && !word.starts_with("task/") ? "task/" + word : word;
      // Slurm builds this one only on a Cray.
      const bool is_unbuilt = name == "proctrack/cray_aries" && lacks_plugin(facts_, name);
      if (word.empty() || (is_known(vocabulary, name, release_) && !is_unbuilt)) continue;
      if (facts_.plugins && std::ranges::count(*facts_.plugins, name) > 0) continue;  // the site's own
      report_plugin(keys, key, word, successor(vocabulary, name), find_term(vocabulary, name) != nullptr);
      return;
    }
  }

  std::optional<std::string> successor(Vocabulary vocabulary, const std::string& name) const {
    if (name == "select/cons_res") return "select/cons_tres";
    for (const char* kind : {"select/", "proctrack/", "cgroup/"}) {
      if (is_known(vocabulary, kind + name, release_)) return kind + name;
    }
    return meant(vocabulary, name);
  }

  void report_plugin(const Keys& keys, const char* key, const std::string& word,
                     const std::optional<std::string>& right, bool is_of_another_release) {
    const Line& line = keys.line(key);
    if (facts_.plugins || right || is_of_another_release) {
      findings_.push_back(
          found_at({Code::unknown_plugin,
                    message("Slurm {} has no plugin {}, so slurmd or slurmctld does not start",
                            series_text(release_), word),
                    replacement(word, right)},
                   line, {with_word_replaced(keys, key, word, right)}));
      return;
    }
    findings_.push_back(found_at(
        {Code::unknown_plugin,
         message("{} is no plugin of Slurm's, so slurmd starts only if the site has installed it", word),
         message("correct the name, or check on the node"), Severity::warning},
        line));
  }

  const Cluster& cluster_;
  const HostFacts& facts_;
  unsigned release_;
  Findings findings_;
};

}  // namespace

Findings check_words(const Cluster& cluster, const HostFacts& facts) {
  return WordChecker(cluster, facts).run();
}

}  // namespace pinfold
