// Compares the Task and Select keys with each other, with cgroup.conf and with the installed plugins.
#include "command/check/context.h"
#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

constexpr const char* kStockPlugin = "task/cgroup";

constexpr const char* kSelectParameters = "SelectTypeParameters";
constexpr std::size_t kMostNamedLists = 20;

using Items = std::vector<std::string>;

bool is_cpu_unit(std::string_view item) {
  return is_any(item,
                {"CR_CPU", "CR_Core", "CR_Socket", "CR_CPU_Memory", "CR_Core_Memory", "CR_Socket_Memory"});
}

bool is_unit(std::string_view item) { return is_cpu_unit(item) || same_ignoring_case(item, "CR_Memory"); }

// SelectTypeParameters with its units, such as CR_Core, replaced by this one. `unit` may be empty.
Setting selection_with(const ConfiguredNode& configured, const std::string& unit) {
  Items items = configured.slurm.items(kSelectParameters);
  std::erase_if(items, is_unit);
  if (!unit.empty()) items.insert(items.begin(), unit);
  return {kSelectParameters, join(items, ",")};
}

// A unit that the select plugin accepts: the site's present one if possible.
std::string fitting_unit(const ConfiguredNode& configured, bool with_memory) {
  if (configured.selects_whole_nodes()) return with_memory ? "CR_Memory" : "";
  const Items items = configured.slurm.items(kSelectParameters);
  const auto own = std::ranges::find_if(items, is_cpu_unit);
  const std::string unit = own == items.end() ? "CR_Core" : own->substr(0, own->find('_', 3));
  return with_memory ? unit + "_Memory" : unit;
}

Finding conflict(std::string_view one, std::string_view other, Remedy remedy) {
  return {Code::settings_conflict,
          message("{} does not go with {}, so slurmd or slurmctld does not start", one, other),
          std::move(remedy)};
}

void report_conflict(CheckContext& node, const Keys& keys, std::string_view one, std::string_view other,
                     const Setting& right) {
  const Remedy remedy = right.value.empty() ? take_out(right.key) : right;
  node.add(conflict(one, other, remedy), keys.line(right.key), {set_key(keys, right)});
}

// Only a change from select/cons_res gets an edit. After any other change of the select plugin, slurmctld
// loses every job.
void call_for_cons_tres(CheckContext& node, std::string_view cause) {
  const ConfiguredNode& configured = node.configured;
  const Setting right{"SelectType", "select/cons_tres"};
  if (configured.select_plugin == "select/cons_res") {
    return report_conflict(node, configured.slurm, cause, configured.select_plugin, right);
  }
  const std::string remedy = message(
      "change that, or write {}. With a new select plugin, slurmctld loses all running and pending jobs",
      settings_text({right}));
  node.add(conflict(cause, configured.select_plugin, remedy), configured.slurm.line(right.key));
}

Setting without_item(const Keys& keys, const char* key, std::string_view item) {
  Items items = keys.items(key);
  const auto last = std::find_if(items.rbegin(), items.rend(),
                                 [&](const auto& each) { return same_ignoring_case(each, item); });
  if (last != items.rend()) items.erase(std::next(last).base());
  return {key, join(items, ",")};
}

// The setting that works only under select/cons_tres. Empty if there is none.
std::string need_for_cons_tres(const ConfiguredNode& configured) {
  if (configured.slurm.has("MaxNodeCount")) return "MaxNodeCount";
  if (configured.overrides_reservation()) return "SlurmdSpecOverride";
  for (const std::string& name : configured.slurm.items("GresTypes")) {
    if (is_shared_gres(name)) return "GresTypes=" + name;
  }
  return "";
}

void check_selection(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  const Keys& slurm = configured.slurm;
  const Items items = slurm.items(kSelectParameters);
  const auto is_unknown = [&](const auto& item) {
    return !node.release_has(Vocabulary::select_parameters, item);
  };
  if (!node.release_has(Vocabulary::select_plugins, configured.select_plugin)) return;
  if (std::ranges::any_of(items, is_unknown)) return;

  const std::string written = formatted("{}={}", kSelectParameters, slurm.value(kSelectParameters));
  const Setting fitting = selection_with(configured, fitting_unit(configured, node.config.schedules_memory));
  const bool has_cpu_unit = std::ranges::any_of(items, is_cpu_unit);
  const std::string need = need_for_cons_tres(configured);
  if (!need.empty() && configured.allocator != "select/cons_tres") {
    call_for_cons_tres(node, need);
  } else if (configured.selects_whole_nodes() && has_cpu_unit) {
    const bool has_gpus = std::ranges::count(slurm.items("GresTypes"), "gpu") > 0;
    const bool wants_whole_nodes = slurm.value("SelectType") == "select/linear" && !has_gpus;
    if (!wants_whole_nodes) return call_for_cons_tres(node, written);
    report_conflict(node, slurm, written, configured.select_plugin, fitting);
  } else if (!configured.selects_whole_nodes() && !items.empty() && !has_cpu_unit) {
    if (node.config.schedules_memory)
      return report_conflict(node, slurm, written, configured.select_plugin, fitting);
    node.add(conflict(written, configured.select_plugin,
                      message("add what jobs are given. Without the key, that is CR_Core_Memory")),
             slurm.line(kSelectParameters));
  } else if (std::ranges::count_if(items, is_unit) > 1) {
    report_conflict(node, slurm, *std::ranges::find_if(items, is_unit), "a second unit", fitting);
  } else if (slurm.mentions(kSelectParameters, "CR_CPU") &&
             slurm.mentions(kSelectParameters, "CR_ONE_TASK_PER_CORE")) {
    report_conflict(node, slurm, "CR_ONE_TASK_PER_CORE", "CR_CPU",
                    without_item(slurm, kSelectParameters, "CR_ONE_TASK_PER_CORE"));
  }
}

void check_task_parameters(CheckContext& node) {
  const char* key = "TaskPluginParam";
  const Keys& slurm = node.configured.slurm;
  std::map<std::string, std::string> first_of_group;  // Slurm accepts one item of each group
  for (const std::string& item : slurm.items(key)) {
    std::string group;
    if (is_any(item, {"None", "Sockets", "Cores", "Threads"})) group = "unit";
    if (lower(item).starts_with("autobind=")) group = "autobind";
    if (is_any(item, {"SlurmdOffSpec", "SlurmdSpecOverride"})) group = "reservation";
    const auto [first, is_new] = first_of_group.emplace(group, item);
    const bool may_repeat =
        group.empty() || (group == "reservation" && same_ignoring_case(item, first->second));
    if (!is_new && !may_repeat)
      return report_conflict(node, slurm, item, first->second, without_item(slurm, key, item));
  }
}

void check_installed(CheckContext& node) {
  const HostFacts& facts = node.facts;
  const Line& line = node.configured.slurm.line("TaskPlugin");
  const unsigned release = node.release.version;
  if (!vocabulary_covers(release)) {
    // Only advice, since the node may have a later pinfold. The checks below can still find an error.
    node.add({Code::plugin_for_other_slurm,
              message("this pinfold has no task plugin for Slurm {}", series_text(release)),
              message("use task/cgroup there, or a later pinfold"), Severity::advice},
             line);
  }
  if (!facts.slurm_plugin_version) return node.skip("installed plugins");
  std::string remedy =
      message("install pinfold, built for Slurm {}", release_text(*facts.slurm_plugin_version));
  if (!vocabulary_covers(*facts.slurm_plugin_version)) remedy = message("write task/cgroup in its place");
  if (!facts.pinfold_plugin_version) {
    node.add({Code::plugin_not_installed,
              message("task_cgroup_pinfold.so is not in Slurm's plugin directory, so slurmd will not start"),
              remedy},
             line);
  } else if (facts.pinfold_plugin_version != facts.slurm_plugin_version) {
    node.add({Code::plugin_for_other_slurm,
              message("task_cgroup_pinfold.so was built for Slurm {}, so this slurmd will not start",
                      release_text(*facts.pinfold_plugin_version)),
              remedy},
             line);
  }
}

// There is no edit, since it would turn on every fence of cgroup.conf at once, on nodes that may never have
// used cgroups.
void report_missing_task_plugin(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  const CgroupConfig& cgroup = node.config.cgroup;
  const bool asks_for_fences =
      cgroup.constrain_cores || cgroup.constrain_devices || cgroup.constrain_ram || cgroup.constrain_swap;
  const bool needs_the_plugin =
      configured.overrides_reservation() || configured.slurm.mentions("TaskPluginParam", "OOMKillStep");
  const bool is_disabled = configured.cgroup.value("CgroupPlugin") == "disabled";
  node.add(
      {Code::task_plugin_missing,
       message("TaskPlugin fences nothing, so every job can use all CPUs, memory and GPUs, whatever "
               "cgroup.conf says"),
       message("{}write TaskPlugin=task/cgroup,task/affinity. Try it on one node first, since jobs are then "
               "held to all that cgroup.conf turns on",
               is_disabled ? "take CgroupPlugin=disabled out, and " : ""),
       error_if(asks_for_fences || needs_the_plugin)},
      configured.slurm.line("TaskPlugin"));
}

void check_task_plugins(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  // A misspelt name counts here, since it has its own finding.
  const bool fences = std::ranges::any_of(configured.task_plugins, [](const std::string& name) {
    return name.find("cgroup") != std::string::npos || resembles(name, kStockPlugin) ||
           resembles(name, kPinfoldPlugin);
  });
  if (!fences) report_missing_task_plugin(node);
  if (configured.has_task_plugin(kPinfoldPlugin)) check_installed(node);
  if (configured.has_task_plugin(kPinfoldPlugin) && configured.has_task_plugin(kStockPlugin)) {
    Items others = configured.task_plugins;
    std::erase(others, kStockPlugin);
    node.add_on_key({Code::settings_conflict,
                     message("TaskPlugin has both task/cgroup and task/cgroup_pinfold, so each "
                             "overwrites the other's fences"),
                     Setting{"TaskPlugin", join(others, ",")}, Severity::warning},
                    configured.slurm);
  }

  const bool can_disable = node.release_has(Vocabulary::cgroup_plugins, "disabled");
  if (!can_disable || configured.cgroup.value("CgroupPlugin") != "disabled") return;
  const bool tracks_by_cgroup =
      !configured.slurm.has("ProctrackType") || configured.slurm.mentions("ProctrackType", "cgroup");
  if (fences || tracks_by_cgroup || configured.slurm.mentions("JobAcctGatherType", "cgroup")) {
    report_conflict(node, configured.cgroup, "CgroupPlugin=disabled", "the cgroup plugins in slurm.conf",
                    {"CgroupPlugin", "autodetect"});
  }
}

// There is no edit, since only the site knows how much memory its jobs need. Once memory is scheduled, a node
// without RealMemory= has 1 MiB to give, and a job without a request or a default takes all of a node's.
Remedy schedule_memory(const ConfiguredNode& configured) {
  std::string steps;
  const Items& lacking = configured.cluster->lists_without_memory();
  if (!lacking.empty()) {
    const std::string nodes = lacking.size() > kMostNamedLists ? "each node" : join(lacking, ",");
    steps = message("give {} a RealMemory=, as 'slurmd -C' prints it. Then ", nodes);
  }
  if (!configured.selects_whole_nodes()) {
    steps += message(
        "see that DefMemPerCPU= is set, or each job without --mem will take all of a node's memory. Then ");
  }
  const Setting right = selection_with(configured, fitting_unit(configured, true));
  return message("{}write {}, which kills jobs that use more than they were given", steps,
                 settings_text({right}));
}

}  // namespace

bool lacks_plugin(const HostFacts& facts, const std::string& name) {
  if (!facts.plugins || std::ranges::count(*facts.plugins, name) > 0) return false;
  const std::string kind = name.substr(0, name.find('/')) + "/";
  return std::ranges::any_of(*facts.plugins, [&](const std::string& each) { return each.starts_with(kind); });
}

void check_plugins(CheckContext& node) {
  check_selection(node);
  check_task_parameters(node);
  check_task_plugins(node);
}

void check_cgroup_keys(CheckContext& node) {
  const bool has_devices =
      !node.devices.empty() || (node.configured.autodetects && node.configured.declares_gpus());
  for (Finding& finding : check_fences(node.config, has_devices)) {
    if (finding.code == Code::memory_unscheduled) {
      finding.remedy = schedule_memory(node.configured);
      node.add(std::move(finding), node.configured.slurm.line(kSelectParameters));
    } else if (finding.code == Code::memory_unfenced) {
      finding.remedy =
          message("write {} once jobs ask for the memory that they use, since it kills those that use more",
                  finding.remedy.text());
      node.add(std::move(finding), node.configured.cgroup.line("ConstrainRAMSpace"));
    } else {
      node.add_on_key(std::move(finding), node.configured.cgroup);
    }
  }
}

}  // namespace pinfold
