// pinfold status
#include "command/monitor/status.h"

#include <algorithm>

#include "command/slurmconf/release.h"
#include "command/verbs/verbs.h"

namespace pinfold {
namespace {

std::vector<std::string> needing_restart(const NodeStatus& status) {
  std::vector<std::string> names(status.changed_configs.begin(), status.changed_configs.end());
  if (status.replaced_programs) std::ranges::copy(*status.replaced_programs, std::back_inserter(names));
  return names;
}

// Why choose-cores does less than its setting says. Mostly empty.
std::string obstacle_to_choice(const CoreLedger& cores) {
  if (!cores.restriction.empty())
    return formatted("acts as {}: {}", core_choice_name(cores.in_effect), cores.restriction);
  if (cores.in_effect == CoreChoice::off || cores.doubt.empty()) return "";
  return "the latest job kept slurmctld's cores: " + cores.doubt;
}

Json cores_json(const CoreLedger& cores) {
  return {{"in_effect", core_choice_name(cores.in_effect)},
          {"obstacle", obstacle_to_choice(cores)},
          {"moved_jobs", cores.moved_jobs()},
          {"roll_back_is_safe", cores.roll_back_is_safe()}};
}

std::string roll_back_text(const std::optional<CoreLedger>& cores) {
  if (!cores) return "unknown until slurmd restarts";
  if (cores->roll_back_is_safe()) return "safe";
  const std::string jobs = join(cores->moved_jobs(), ", ");
  if (cores->in_effect == CoreChoice::off)
    return "not safe until the jobs that choose-cores has moved have ended: " + jobs;
  return "not safe; first set choose-cores=off and restart slurmd" +
         (jobs.empty() ? "" : "; moved jobs: " + jobs);
}

Json status_json(const NodeStatus& status) {
  Json enforced = nullptr;
  for (const char* fence : kFences) {
    if (status.fences) enforced[fence] = std::ranges::count(*status.fences, fence) > 0;
  }
  Json settings = nullptr;
  for (const std::string& setting : status.settings) {
    const std::size_t equals = setting.find('=');
    settings[setting.substr(0, equals)] = setting.substr(equals + 1);
  }
  return {{"version", PINFOLD_VERSION},
          {"built_for", release_text(pinfold_built_for())},
          {"slurmd_runs", status.slurmd_runs},
          {"slurm_version", or_null(status.slurm_version, release_text)},
          {"task_plugins", or_null(status.task_plugins)},
          {"plugin_version", or_null(status.plugin_version)},
          {"spank_places_tasks", or_null(status.spank_places_tasks)},
          {"enforced", enforced},
          {"settings", settings},
          {"choose_cores", or_null(status.cores, cores_json)},
          {"replaced_programs", or_null(status.replaced_programs)},
          {"changed_configs", status.changed_configs},
          {"maybe_changed_configs", status.maybe_changed_configs},
          {"config_error", null_if_empty(status.config_error)}};
}

std::string plugins_text(const NodeStatus& status) {
  if (!status.task_plugins) return "unknown without root";
  std::vector<std::string> names = *status.task_plugins;
  for (std::string& name : names) {
    if (name == "task/cgroup_pinfold" && status.plugin_version) name += " " + *status.plugin_version;
  }
  return names.empty() ? "none" : join(names, ", ");
}

std::string fences_text(const NodeStatus& status) {
  if (!status.fences) return status.task_plugins ? "unknown until slurmd restarts" : "unknown without root";
  if (status.fences->empty()) return "nothing";
  std::vector<std::string> off(kFences.begin(), kFences.end());
  std::erase_if(off, [&](const std::string& fence) { return std::ranges::count(*status.fences, fence) > 0; });
  const std::string on = join(*status.fences, ", ");
  return off.empty() ? on : formatted("{} (not {})", on, join(off, ", "));
}

std::string restart_text(const NodeStatus& status) {
  std::vector<std::string> parts;
  if (const auto names = needing_restart(status); !names.empty())
    parts.push_back("needed for " + join(names, ", "));
  if (!status.maybe_changed_configs.empty()) {
    parts.push_back("may be needed for " + join(status.maybe_changed_configs, ", "));
  }
  if (!status.config_error.empty()) parts.emplace_back("fix the config first");
  if (!status.replaced_programs) parts.emplace_back("packages not checked without root");
  const bool is_wanted = !status.changed_configs.empty() || !status.maybe_changed_configs.empty();
  if (!status.replaced_programs && !is_wanted && status.config_error.empty()) {
    parts.insert(parts.begin(), "not needed for the config");
  }
  return parts.empty() ? "not needed" : join(parts, "; ");
}

void print_status(const NodeStatus& status) {
  const auto print = [](std::string_view label, const std::string& text, Tint tint = Tint::none) {
    print_line(formatted("{:<14}{}", label, text), tint);
  };
  print("pinfold:", formatted("{}, built for Slurm {}", PINFOLD_VERSION, release_text(pinfold_built_for())));
  if (status.slurmd_runs) {
    const auto& version = status.slurm_version;
    print("slurmd:", version ? "running, Slurm " + release_text(*version) : "running");
    print("task plugins:", plugins_text(status));
    if (status.spank_places_tasks == true)
      print("SPANK plugin:", "places tasks, without pinfold's task plugin");
    if (status.spank_places_tasks == false)
      print("SPANK plugin:", "has no survey of the node; see slurmd's log, and restart it", Tint::yellow);
    print("enforced:", fences_text(status));
    if (!status.settings.empty()) print("settings:", join(status.settings, " "));
    const std::string obstacle = status.cores ? obstacle_to_choice(*status.cores) : "";
    if (!obstacle.empty()) print("choose-cores:", obstacle, Tint::yellow);
    print("restart:", restart_text(status));
  } else {
    print("slurmd:", "not running", Tint::red);
  }
  if (status.cores || status.plugin_version) print("roll-back:", roll_back_text(status.cores));
  if (!status.config_error.empty()) print("config:", status.config_error, Tint::red);
}

}  // namespace

ExitStatus run_status(const Arguments& arguments) {
  const NodeStatus status = node_status(load_live_node(arguments.sources, Slurmctld::not_asked));
  if (arguments.json) {
    print_json(status_json(status));
  } else {
    print_status(status);
  }
  return status.slurmd_runs ? kClean : kFindings;
}

}  // namespace pinfold
