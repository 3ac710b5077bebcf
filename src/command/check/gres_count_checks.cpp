// Compares GresTypes, the node's Gres= and gres.conf. Slurm hands out and fences only what all three have.
#include <set>

#include "command/check/context.h"
#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

bool is_standard_gres(std::string_view name) {
  return name == "gpu" || name == "nic" || name == "mps" || name == "shard";
}

Remedy make_counts_agree() {
  return message("make Gres= and gres.conf agree, then restart slurmctld and slurmd");
}

// The node's Gres=, with its items of that name replaced by these.
Setting gres_with(const ConfiguredNode& configured, const std::string& name,
                  const std::vector<DeclaredGres>& items) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const DeclaredGres& item : items) texts.push_back(item.text());
  const std::string written = configured.node_line.find("Gres").value_or("");
  for (const std::string_view text : split(written, ",")) {
    if (text.substr(0, text.find(':')) != name) texts.emplace_back(text);
  }
  return {"Gres", join(texts, ",")};
}

// Edits that replace the misspelt `name` with `right`, in gres.conf and on the node line.
Edits renamed(const ConfiguredNode& configured, const std::string& name, const std::string& right) {
  Edits edits;
  for (const GresLine* gres : lines_named(configured, name))
    edits.push_back(set_on_line(gres->line, {"Name", right}));
  std::vector<DeclaredGres> items;
  for (const DeclaredGres& item : configured.declared_gres) {
    if (item.name == name) items.push_back({right, item.type, item.count});
  }
  if (items.empty() || configured.dynamic) return edits;
  edits.push_back(set_on_line(configured.node_line.line, gres_with(configured, name, items)));
  return edits;
}

// Whether the node works although Slurm ignores this line. Slurm takes a GRES without files, and mps or
// shard, from Gres= alone. But a name that differs only in case is not simply ignored.
bool slurm_does_without(const GresLine& misspelt, const std::string& right) {
  return !same_ignoring_case(misspelt.name, right) && (misspelt.files.empty() || is_shared_gres(right));
}

void report_unlisted_type(CheckContext& node, const std::string& name) {
  const ConfiguredNode& configured = node.configured;
  std::vector<std::string> types = configured.slurm.items("GresTypes");
  Finding finding{
      Code::grestypes_missing,
      message("GresTypes lacks {}, so Slurm neither hands out that GRES nor fences its devices", name)};
  const auto similar =
      std::ranges::find_if(types, [&](const std::string& type) { return resembles(name, type); });
  const auto line = std::ranges::find(configured.all_gres, name, &GresLine::name);
  const auto declares_it = [&](const DeclaredGres& item) { return item.name == name && item.count > 0; };
  const bool is_declared = std::ranges::any_of(configured.declared_gres, declares_it);
  // If both files have the name, as with npu, it is a GRES of its own and not a misspelt gpu.
  const bool is_in_both_files = is_declared && line != configured.all_gres.end();
  if (similar != types.end() && is_standard_gres(*similar) && !is_standard_gres(name) &&
      (!is_in_both_files || same_ignoring_case(name, *similar))) {
    finding.remedy = message("write {} in place of {}", *similar, name);
    const Line& where = line == configured.all_gres.end() ? configured.node_line.line : line->line;
    if (!is_declared && slurm_does_without(*line, *similar)) finding.severity = Severity::warning;
    return node.add(finding, where, renamed(configured, name, *similar));
  }
  if (!is_declared && line->files.empty()) return;  // a GRES without files that this node does not have
  types.insert(name == "gpu" ? types.begin() : types.end(), name);
  finding.remedy = Setting{"GresTypes", join(types, ",")};
  finding.severity = error_if(is_declared || name == "gpu");
  node.add_on_key(finding, configured.slurm);
}

std::set<std::string> names_in_use(const ConfiguredNode& configured) {
  std::set<std::string> names;
  for (const DeclaredGres& item : configured.declared_gres) {
    if (item.count > 0) names.insert(item.name);
  }
  for (const GresLine& line : configured.all_gres) names.insert(line.name);
  return names;
}

// An unknown AutoDetect= has its own finding, and no GPU can be counted until it is fixed.
bool has_unknown_autodetect(const ConfiguredNode& configured) {
  return configured.gres.empty() &&
         autodetect_choice(configured.written_autodetect(), configured.config.release.version).empty();
}

using Sums = std::vector<DeclaredGres>;  // one for each type

class CountChecker {
 public:
  CountChecker(CheckContext& node, const std::string& name) : node_(node), name_(name) {
    for (const DeclaredGres& item : configured_.declared_gres) {
      if (item.name == name) add_to(declared_, item);
    }

    typed_ = std::ranges::any_of(declared_, [](const DeclaredGres& item) { return !item.type.empty(); });
    for (const GresLine* line : lines_) {
      if (!line->files.empty()) add_to(listed_, {name, typed_ ? line->type : "", line->count()});
    }
  }

  void run() {
    const auto untyped = std::ranges::find(declared_, "", &DeclaredGres::type);
    if (typed_ && untyped != declared_.end() && untyped->count > 0) {
      node_.add_on_node_line(
          {Code::settings_conflict,
           message("Gres= has {} both with and without a type, so slurmd does not start", name_),
           message("give all of them one")});
    } else if (is_shared_gres(name_)) {
      check_shared();
    } else if (name_ == "gpu" && configured_.autodetects) {
      // AutoDetect finds the GPUs that have no line, but Slurm drops lines beyond the count in Gres=.
      if (total_of(listed_) > total_of(declared_) && !may_be_for_other_nodes()) check_for_spare_files();
    } else if (name_ == "gpu" || !listed_.empty()) {
      check_files();
    }
  }

 private:
  static void add_to(Sums& sums, const DeclaredGres& item) {
    const auto sum = std::ranges::find_if(
        sums, [&](const auto& each) { return same_ignoring_case(each.type, item.type); });
    if (sum == sums.end()) return sums.push_back(item);
    sum->count += item.count;
  }

  static std::uint64_t count_in(const Sums& sums, const std::string& type) {
    const auto sum =
        std::ranges::find_if(sums, [&](const auto& each) { return same_ignoring_case(each.type, type); });
    return sum == sums.end() ? 0 : sum->count;
  }

  static std::uint64_t total_of(const Sums& sums) {
    std::uint64_t total = 0;
    for (const DeclaredGres& sum : sums) total += sum.count;
    return total;
  }

  // Many sites give each node a gres.conf of its own, whose lines have no NodeName=.
  bool may_be_another_nodes_file() const {
    const bool names_this_node =
        std::ranges::any_of(lines_, [](const GresLine* line) { return line->line.starts_with("NodeName"); });
    const bool has_the_devices = name_ == "gpu" && !node_.facts.gpus.empty();
    return node_.facts.topology_only && !names_this_node && !has_the_devices &&
           configured_.cluster->node_names().size() > 1;
  }
  bool may_be_for_other_nodes() const { return declared_.empty() && may_be_another_nodes_file(); }

  // slurmd ignores the case of a type, but slurmctld does not.
  bool report_type_in_other_case() {
    for (const DeclaredGres& item : declared_) {
      std::vector<Rewrite> rewrites;
      for (const GresLine* line : lines_) {
        if (line->type == item.type || !same_ignoring_case(line->type, item.type)) continue;
        rewrites.push_back({line->line, {line->line.with({{"Type", item.type}})}});
      }
      if (rewrites.empty()) continue;
      node_.add_with_rewrites(
          {Code::gres_count,
           message("Type={} differs in case from {} of Gres=, so the node is invalid or jobs fail",
                   rewrites.front().old.find("Type").value_or(""), item.name_and_type()),
           Setting{"Type", item.type}},
          rewrites);
      return true;
    }
    return false;
  }

  void check_files() {
    if (may_be_for_other_nodes()) return node_.skip(formatted("whether the node has the files of {}", name_));
    if (report_type_in_other_case()) return;
    // Too few files make the node invalid, so those come first.
    for (const DeclaredGres& item : declared_) {
      const std::uint64_t listed = count_in(listed_, item.type);
      if (listed < item.count) return report(item, item.count, listed);
    }
    check_for_spare_files();
  }

  void check_for_spare_files() {
    if (node_.has_found(Code::gres_rejected)) return;  // a file that is listed twice counts twice
    for (const DeclaredGres& item : listed_) {
      const std::uint64_t declared = count_in(declared_, item.type);
      if (declared < item.count) return report(item, declared, item.count);
    }
  }

  void report(const DeclaredGres& item, std::uint64_t declared, std::uint64_t listed) {
    Finding finding{
        Code::gres_count,
        message("the line has {} of GRES {} and gres.conf has files for {}, so the node drains or "
                "devices go unfenced",
                declared, item.name_and_type(), listed),
        make_counts_agree(), error_if(listed < declared || node_.config.cgroup.constrain_devices)};
    const std::uint64_t files = total_of(listed_);
    if (may_be_another_nodes_file()) {
      finding.remedy =
          message("if each node has a gres.conf of its own, run 'pinfold check' on the node. Otherwise {}",
                  finding.remedy.text());
      return node_.add_on_node_line(finding);
    }
    // Only lines without a Type= get an edit. A line with another type may be right, and changing it would
    // give jobs the wrong GPUs.
    const bool lacks_types =
        std::ranges::all_of(lines_, [](const GresLine* line) { return line->type.empty(); });
    if (typed_ && lacks_types && declared_.size() == 1 && declared_.front().count == files) {
      std::vector<Rewrite> rewrites;
      const Setting type{"Type", declared_.front().type};
      for (const GresLine* line : lines_) rewrites.push_back({line->line, {line->line.with({type})}});
      finding.remedy = type;
      return node_.add_with_rewrites(finding, rewrites);
    }
    // Only a count that is too high gets an edit. A low one may keep a faulty GPU from jobs.
    const bool machine_agrees = name_ == "gpu" && files > 0 && gpus_present(node_) == files;
    if (machine_agrees) {
      const Setting right = gres_with(configured_, name_, listed_);
      finding.remedy = message("if jobs are to have the GPUs of gres.conf, write {}", settings_text({right}));
      if (files < total_of(declared_)) finding.remedy = right;
    }
    node_.add_on_node_line(finding);
  }

  // slurmd makes a record of shards or mps for each GPU, under that GPU's type, even if its count is 0. A
  // count without File= is spread over all GPUs. Returns whether there is an error.
  bool report_shared_types() {
    const bool has_files =
        std::ranges::any_of(lines_, [](const GresLine* line) { return !line->files.empty(); });
    const bool checks_all_types = !has_files || node_.release.version >= release_number(24, 11);
    const auto is_left_out = [&](const DeclaredGres& item) {
      return item.name == "gpu" && !item.type.empty() && item.count > 0 &&
             count_in(declared_, item.type) == 0;
    };
    const auto left_out = std::ranges::find_if(configured_.declared_gres, is_left_out);
    const Remedy remedy =
        message("write {}:{} without a type in Gres=, and choose its GPUs with File= in gres.conf", name_,
                total_of(declared_));
    if (!has_files && declared_.size() > 1) {
      node_.add_on_node_line(
          {Code::gres_count,
           message(
               "Gres= has several types of {} and gres.conf has no File= for them, so slurmd does not start",
               name_),
           remedy});
    } else if (checks_all_types && left_out != configured_.declared_gres.end()) {
      node_.add_on_node_line({Code::gres_count,
                              message("Gres= has {} by type, and none for {}, so the node is invalid", name_,
                                      left_out->name_and_type()),
                              remedy});
    }
    return node_.has_error(Code::gres_count);
  }

  // Slurm spreads a count without File= over the GPUs, and drops a file that is not a GPU's.
  void check_shared() {
    const std::uint64_t declared = configured_.declared_count(name_);
    if (declared == 0) return;
    if (!configured_.declares_gpus()) {
      return node_.add_on_node_line(
          {Code::gres_count, message("the line has {} and no gpu to share, so slurmd does not start", name_),
           make_counts_agree()});
    }
    if (typed_ && report_shared_types()) return;
    std::uint64_t listed = 0;
    for (const GresLine* line : lines_) {
      const std::uint64_t count = line->stated_count().value_or(0);
      const bool is_drawn_on =
          std::ranges::any_of(declared_, [&](const auto& item) { return draws_on(item, *line); });
      if (!is_drawn_on) continue;
      if (line->files.empty()) listed += count;
      for (const std::string& path : line->files) {
        const bool is_gpu =
            configured_.autodetects || std::ranges::count(node_.devices, path, &GresDevice::path) > 0;
        if (is_gpu) listed += count / line->files.size();
      }
    }
    const bool is_spread =
        listed == 0 && std::ranges::all_of(lines_, [](const auto* line) { return line->files.empty(); });
    if (is_spread || listed >= declared) return;
    node_.add_on_node_line(
        {Code::gres_count,
         message("the line has {} of GRES {} and gres.conf has {}, so slurmd does not start or the node "
                 "is invalid",
                 declared, name_, listed),
         make_counts_agree()});
  }

  CheckContext& node_;
  const ConfiguredNode& configured_ = node_.configured;
  const std::string& name_;
  GresLines lines_ = lines_named(configured_, name_);
  bool typed_ = false;  // if Gres= has no types, Slurm ignores those of gres.conf
  Sums declared_;
  Sums listed_;
};

}  // namespace

bool slurmctld_records_lines(const ConfiguredNode& configured, const std::string& name) {
  const auto has_cores = [&](const GresLine& line) { return line.name == name && !line.cores.empty(); };
  const auto has_type = [&](const DeclaredGres& item) { return item.name == name && !item.type.empty(); };
  if (std::ranges::any_of(configured.gres, has_cores) ||
      std::ranges::any_of(configured.declared_gres, has_type))
    return true;
  const bool is_shared =
      name == "gpu" && configured.declared_count("shard") + configured.declared_count("mps") > 0;
  return is_shared && configured.config.release.records_each_shared_gpu;
}

void check_gres_counts(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  const std::vector<std::string> types = configured.slurm.items("GresTypes");
  const std::set<std::string> names = names_in_use(configured);
  const auto is_listed = [&](const std::string& name) { return std::ranges::count(types, name) > 0; };
  if (std::ranges::any_of(types, is_shared_gres) && !is_listed("gpu")) {
    return node.add_on_key(
        {Code::settings_conflict,
         message("GresTypes has mps or shard but not gpu, so slurmd or slurmctld does not start"),
         Setting{"GresTypes", "gpu," + join(types, ",")}},
        configured.slurm);
  }
  for (const std::string& name : names) {
    if (!is_listed(name) && !node.has_error(Code::grestypes_missing)) report_unlisted_type(node, name);
  }
  if (node.has_error(Code::grestypes_missing) || node.has_error(Code::gres_rejected) ||
      has_unknown_autodetect(configured))
    return;
  for (const std::string& name : names) {
    if (is_listed(name) && !node.has_error(Code::gres_count)) CountChecker(node, name).run();
  }
  if (!node.has_error(Code::gres_count)) check_links(node);
}

}  // namespace pinfold
