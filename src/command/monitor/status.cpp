#include "command/monitor/status.h"

#include <algorithm>

#include "command/monitor/config_changes.h"
#include "command/monitor/loaded_programs.h"
#include "command/slurmconf/cluster.h"
#include "spool/core_file.h"
#include "spool/slurmd_state.h"
#include "spool/survey.h"

namespace pinfold {
namespace {

// Several may run on one host, each for its own node.
bool serves(const RunningSlurmd& slurmd, const ConfiguredNode& configured) {
  if (!slurmd.node.empty()) return slurmd.node == configured.node;
  return slurmd.dynamic ||
         configured.cluster->find({short_hostname(), true}).value_or(configured.node) == configured.node;
}

bool fences_jobs(const std::vector<std::string>& task_plugins) {
  return std::ranges::any_of(task_plugins,
                             [](const std::string& name) { return name.starts_with("task/cgroup"); });
}

// No release loads another task plugin without a restart.
bool names_other_plugins(const ConfiguredNode& configured, const std::vector<std::string>& loaded) {
  std::set<std::string> named(configured.task_plugins.begin(), configured.task_plugins.end());
  std::set<std::string> running(loaded.begin(), loaded.end());
  for (auto* names : {&named, &running}) names->erase("task/none");
  return named != running;
}

void drop_fences_without_controller(std::vector<std::string>& fences, const HostFacts& facts) {
  if (!facts.cgroup_controllers) return;
  std::erase_if(fences, [&](const std::string& fence) {
    std::string controller = fence;
    if (fence == "cores") controller = "cpuset";
    if (fence == "swap") controller = "memory";
    return std::ranges::count(*facts.cgroup_controllers, controller) == 0;
  });
}

void add_config(const TargetNode& target, const RunningSlurmd& slurmd, NodeStatus& status) {
  const ConfiguredNode& configured = target.configured.value();
  ConfigChanges changes = config_changes(target, slurmd);
  if (status.task_plugins && names_other_plugins(configured, *status.task_plugins)) {
    changes.sure.insert("slurm.conf");
    changes.unsure.erase("slurm.conf");
  }
  status.changed_configs = std::move(changes.sure);
  status.maybe_changed_configs = std::move(changes.unsure);

  if (const auto state = read_slurmd_state(configured.spool()); state && !state->version.empty()) {
    status.plugin_version = state->version;
    status.fences = state->fences;
    status.settings = state->settings;
  } else if (status.task_plugins) {
    status.fences = changes.fences;
  }
  if (status.fences) drop_fences_without_controller(*status.fences, target.facts);

  // An upgrade may point a symbolic link at another prefix. No loaded file changes then, and only the version
  // shows it.
  const auto& installed = target.facts.slurm_plugin_version;
  const bool is_other_slurm = installed && status.slurm_version && installed != status.slurm_version;
  if (is_other_slurm && status.replaced_programs->empty()) status.replaced_programs->emplace_back("slurmd");
}

}  // namespace

LiveNode load_live_node(Sources sources, Slurmctld slurmctld) {
  LiveNode node;
  node.slurmd = find_slurmd(named_node(sources));
  // The running slurmd's config is preferred to this shell's SLURM_CONF.
  if (node.slurmd && !node.slurmd->configless) sources.conf = node.slurmd->conf;
  try {
    node.target =
        slurmctld == Slurmctld::asked ? load_target_with_slurmctld(sources) : load_target(sources, true);
  } catch (const Error& error) {
    node.config_error = error.what();
  }
  if (node.slurmd && node.target && !serves(*node.slurmd, node.target->configured.value()))
    node.slurmd.reset();
  return node;
}

NodeStatus node_status(const LiveNode& node) {
  NodeStatus status;
  status.config_error = node.config_error;
  status.slurmd_runs = node.slurmd.has_value();
  if (node.target) status.cores = read_running_ledger(node.target->configured.value().spool());
  if (!node.slurmd) return status;
  if (const auto loaded = loaded_programs(*node.slurmd)) {
    status.slurm_version = loaded->slurm_version;
    status.task_plugins = loaded->task_plugins;
    status.replaced_programs = loaded->replaced;
    if (loaded->spank_plugin_works_alone && node.target)
      status.spank_places_tasks = read_any_survey(node.target->configured.value().spool()).has_value();
  }
  if (node.target) add_config(*node.target, *node.slurmd, status);
  if (status.task_plugins && !fences_jobs(*status.task_plugins)) status.fences.emplace();
  // After a roll-back, the ledger that is left over matters only while the jobs that it moved run.
  if (status.cores && status.task_plugins && !status.plugin_version) {
    static_cast<CorePolicy&>(*status.cores) = {};
    status.cores->doubt.clear();
    if (status.cores->moved_jobs().empty()) status.cores.reset();
  }
  return status;
}

}  // namespace pinfold
