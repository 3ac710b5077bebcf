// The module that slurmstepd loads. Whatever fails here, the step goes on.
#include <unistd.h>

#include "follow/follower.h"
#include "modules.h"
#include "place/visible_gpus.h"
#include "plugin/host/host.h"
#include "report/advice.h"
#include "report/binding.h"
#include "step_facts.h"
#include "step_recorder.h"
#include "system/affinity.h"
#include "system/memory_policy.h"
#include "task_meeting.h"

namespace pinfold {
namespace {

// Places a step's tasks beside task/cgroup. Each task places itself, as the user, after Slurm has fenced and
// bound it.
class SpankStep {
 public:
  SpankStep(spank_t spank, const pinfold_command_line& command_line, const pinfold_settings& settings)
      : facts_(gather_step_facts(spank, command_line, settings)),
        shows_binding_(command_line.show_binding),
        is_roots_(ask_spank<uid_t>(spank, S_JOB_UID) == 0),
        meeting_(facts_.tasks, facts_.node.devices.size()) {}

  void place_task(spank_t spank, unsigned task) {
    const Node& node = facts_.node;
    const ProcessEnvironment environment = environment_of(spank);
    const Grants open = open_devices(node, root_.descriptor());
    const Fence fence =
        fence_of(meeting_.exchange(task, {to_cpus(own_affinity()), own_gpus(open, environment)}));
    facts_.request.gpu_variables = gpu_variables_in(environment.look_up());
    const FencedStep step{node, fence, facts_.request};
    Placement placement = place(step);

    if (facts_.warns_of_remote_gpus) {
      if (auto warning = remote_gpus_warning(node, step.grants(), facts_.job_cpus))
        placement.warnings.push_back(std::move(*warning));
    }
    for (const std::string& warning : placement.warnings) {
      if (task == 0) tell_user(facts_.node_name, {"warning: " + warning});
    }
    apply(spank, environment, placement, task);
    std::optional<std::string> prefix;
    if (shows_binding_) {
      prefix = formatted("pinfold: {}: ", facts_.node_name);
      const auto rank = ask_spank<std::uint32_t>(spank, S_TASK_GLOBAL_ID);
      const CpuSet cpus = to_cpus(own_affinity());
      tell_user(facts_.node_name,
                {binding_line(step, placement, task, rank, cpus, describe_memory_policy())});
    }
    if (!is_roots_) follow_if_planned(step, placement, task, open, environment.look_up(), prefix);
  }

 private:
  // Without ConstrainDevices all are open, and only the variables say which are the task's.
  Grants own_gpus(const Grants& open, const ProcessEnvironment& environment) const {
    const bool has_some = environment.has("SLURM_GPUS_ON_NODE") || environment.has("SLURM_SHARDS_ON_NODE");
    return has_some ? visible_devices(facts_.node.devices, open, environment.look_up()) : Grants(open.size());
  }

  Fence fence_of(const std::vector<TaskBinding>& tasks) const {
    // The task's cpuset is trusted before the allocation's cores. Without ConstrainCores it is too wide, and
    // is cut down to them.
    CpuSet cpus = to_cpus(widest_own_affinity());
    if (cpus.size() > facts_.step_cpus.size()) cpus &= facts_.step_cpus;
    Fence fence = fence_of_bound_tasks(facts_.node, cpus, tasks, facts_.cpus_per_task);
    fence.allocation.kind = facts_.kind;
    fence.cpus.job |= facts_.job_cpus;
    return fence;
  }

  static void apply(spank_t spank, const ProcessEnvironment& environment, const Placement& placement,
                    unsigned task) {
    const TaskPlacement& own = placement.tasks.at(task);
    if (placement.moves_tasks()) {
      set_own_affinity(to_kernel_mask(own.cpus));
      // These variables still hold Slurm's masks, which a nested srun would take for its user's choice.
      for (const char* name : {"SLURM_CPU_BIND", "SLURM_CPU_BIND_LIST", "SLURM_CPU_BIND_TYPE"})
        spank_unsetenv(spank, name);
    }
    for (const Variable& of_outer_step : inherited_variables(environment.look_up()))
      spank_unsetenv(spank, of_outer_step.name.c_str());
    std::vector<Variable> variables = own.variables;
    if (placement.options != 0) variables.push_back(record_of(own.variables));
    for (const Variable& variable : variables)
      spank_setenv(spank, variable.name.c_str(), variable.value.c_str(), 1);
    // A NUMA node without memory cannot be preferred.
    if (own.memory_node) guarded([&] { prefer_memory_node(*own.memory_node); });
  }

  StepFacts facts_;
  const bool shows_binding_;
  const bool is_roots_;
  TaskMeeting meeting_;
  const File root_{"/", O_PATH | O_DIRECTORY};  // closed by the task's exec
};

std::optional<SpankStep> prepared_step;
std::string cause_of_failure;
bool user_asked = false;  // a site's default that fails is for the log alone

// Not destroyed at slurmstepd's exit, when other threads may still run.
StepRecorder* recorder = nullptr;

void prepare_step(spank_t spank, const pinfold_command_line* command_line, const pinfold_settings* settings) {
  const auto prepare = [&] {
    user_asked = command_line->show_binding || command_line->options != nullptr ||
                 environment_of(spank).has(PINFOLD_OPTIONS_VARIABLE);
    prepared_step.emplace(spank, *command_line, *settings);
  };
  guarded(prepare, [](const std::exception& error) {
    cause_of_failure = error.what();
    slurm_error("pinfold: tasks stay where Slurm put them: %s", printable(cause_of_failure).c_str());
  });
}

void place_task(spank_t spank) {
  int task = 0;
  const auto place = [&] {
    task = ask_spank<int>(spank, S_TASK_ID);
    if (!prepared_step) throw Error("{}", cause_of_failure);
    prepared_step->place_task(spank, static_cast<unsigned>(task));
  };
  guarded(place, [&](const std::exception& error) {
    const std::string warning = "warning: " + message("tasks stay where Slurm put them: {}", error.what());
    if (task == 0 && user_asked) tell_user(environment_of(spank).get("SLURMD_NODENAME"), {warning});
  });
}

void log_missing_record(const std::exception& error) {
  slurm_info("pinfold: this step has no record: %s", printable(error.what()).c_str());
}

void begin_record(spank_t spank, const pinfold_command_line* command_line, const pinfold_settings* settings,
                  bool has_task_plugin) {
  guarded([&] { recorder = new StepRecorder(spank, *command_line, *settings, has_task_plugin); },
          log_missing_record);
}

void end_record(spank_t spank) {
  const std::unique_ptr<StepRecorder> ending(std::exchange(recorder, nullptr));
  if (ending) guarded([&] { ending->finish(spank); }, log_missing_record);
}

}  // namespace
}  // namespace pinfold

const pinfold_stepd_calls pinfold_module_stepd_calls{pinfold::prepare_step, pinfold::place_task,
                                                     pinfold::begin_record, pinfold::end_record};
