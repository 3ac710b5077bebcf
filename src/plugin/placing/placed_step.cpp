#include "plugin/placing/placed_step.h"

#include <utility>

#include "fence/masks.h"
#include "plugin/host/host.h"
#include "plugin/placing/gather_request.h"
#include "report/advice.h"
#include "spool/step_records.h"
#include "system/affinity.h"
#include "system/memory_policy.h"

namespace pinfold {
namespace {

// For a batch step, whose command is slurmd's copy of the script. One that has `pinfold run` needs no
// telling.
bool leaves_words_to_srun(const pinfold_step& step) try {
  if (pinfold_read_words(or_empty(step.options.words).data(), 0).set == 0 || step.command == nullptr)
    return false;
  const std::string script = read_file(*step.command);
  return script.find("pinfold run") == std::string::npos && script.find("PYTHON_EXEC") == std::string::npos;
} catch (const Error&) {
  return false;
}

}  // namespace

PlacedStep::PlacedStep(const pinfold_host& host, const Node& node, const Fence& fence, const Spool& spool,
                       const pinfold_step& step, AskGresFlag gres_flag)
    : host_(host),
      node_(node),
      fence_(fence),
      spool_(spool),
      name_(gather_name(host, step)),
      request_(gather_request(host, node, fence, step)),
      shows_binding_(step.options.show_binding) {
  request_.gres_flag = std::move(gres_flag);
  placement_ = place(fenced());
  update_memo(step);
  log_fence();
  log_lines(placement_.warnings, PINFOLD_WARNING);
  log_lines(placement_.notes, PINFOLD_WARNING);
  if (step.kind == PINFOLD_EXTERN) log_lines(step_lines(fenced(), name_, placement_, {}));  // it has no tasks

  // task/affinity applies the masks where it was going to apply some. Otherwise each task does it.
  const bool replaces_masks = placement_.moves_tasks() && !fence.masks.empty();
  const std::vector<CpuSet> masks = replaces_masks ? placement_.masks() : fence.masks;
  if (replaces_masks) host.set_masks(print_masks(masks).c_str());
  mark_environment(host, step.kind == PINFOLD_TASKS ? masks : std::span<const CpuSet>());
  has_work_in_tasks_ = shows_binding_ || placement_.words != 0 || !placement_.warnings.empty() ||
                       (placement_.moves_tasks() && fence.masks.empty());
}

void PlacedStep::log_lines(const std::vector<std::string>& lines, pinfold_severity severity) const {
  for (const std::string& line : lines) log(host_, severity, line);
}

// What is said once for a job. A requeued job keeps its id, but not its line.
void PlacedStep::update_memo(const pinfold_step& step) {
  const std::string line = job_line(node_, name_, fence_);
  const auto hash = static_cast<std::uint16_t>(std::hash<std::string>()(line) % UINT16_MAX + 1);
  awaits_srun_ = step.kind == PINFOLD_BATCH && leaves_words_to_srun(step);
  update_job_memo(spool_, name_.job_id, [&](JobMemo& memo) {
    if (std::exchange(memo.line_hash, hash) != hash) {
      log(host_, PINFOLD_INFO, line);
      memo.was_told_of_remote_gpus = 0;
    }
    if (step.kind == PINFOLD_EXTERN) return;  // it has no output
    memo.awaits_srun = awaits_srun_ ? 1 : 0;
    if (node_.settings.warns_of_remote_gpus && std::exchange(memo.was_told_of_remote_gpus, 1) == 0)
      warn_of_remote_gpus();
  });
}

void PlacedStep::warn_of_remote_gpus() {
  const Grants& grants = fence_.devices.job.grants;
  const CpuSet& cpus = fence_.cpus.job;
  const auto proximity = Locality(node_.machine, node_.devices).judge(grants, cpus);
  if (!proximity || proximity->remote_gpus == 0 || granted_gres(node_.devices, grants).empty()) return;
  placement_.warnings.push_back(message("{} of this job's {} GPU(s) are remote: {}", proximity->remote_gpus,
                                        proximity->gpus,
                                        advise_job(node_.machine, node_.devices, grants, cpus, cpus.size())));
}

void PlacedStep::after_task() const {
  if (!awaits_srun_ || update_job_memo(spool_, name_.job_id, [](JobMemo&) {}).awaits_srun == 0) return;
  tell_user(spool_.node,
            {message("--pinfold had nothing to act on, as the script started no srun on this node. "
                     "To place the workers of torchrun or mpirun, use 'pinfold run'")});
}

void PlacedStep::log_fence() const {
  if (node_.logs_devices && fence_.fences_devices) {
    log_lines(device_lines(node_, "job", fence_.devices.job.grants));
    log_lines(device_lines(node_, "step", fence_.devices.step.grants));
  }
}

void PlacedStep::report(const TaskFences& fences) {
  if (devices_come_late()) assign_devices(fenced(), fences, placement_);
  if (node_.logs_devices && fence_.fences_devices) {
    for (std::size_t task = 0; task < fence_.cgroup_owners.size(); ++task) {
      log_lines(device_lines(node_, formatted("task {}", name_.ranks[task]), fences[task].grants));
    }
  }
  const Proximities proximities = judge_tasks(node_, placement_.tasks);
  log_lines(step_lines(fenced(), name_, placement_, proximities));
  count(proximities);
}

void PlacedStep::count(const Proximities& proximities) const try {
  StepCounts counts{.placed = 1};
  for (const std::optional<Proximity>& proximity : proximities) {
    ++(proximity ? counts.tasks.at(number(proximity->nearness)) : counts.tasks_without_devices);
  }
  add_step_counts(spool_, counts);
} catch (const Error& error) {
  log(host_, PINFOLD_WARNING, message("this step is missing from the metrics: {}", error.what()));
}

void PlacedStep::apply(unsigned task, Approval& approval) const {
  const auto warn = [&](std::string_view text) { tell_user(spool_.node, {formatted("warning: {}", text)}); };
  const auto or_warn = [&](const auto& work) {
    guarded(work, [&](const std::exception& error) { warn(error.what()); });
  };
  const TaskPlacement& own = placement_.tasks.at(task);
  if (task == 0) std::ranges::for_each(placement_.warnings, warn);
  if (placement_.moves_tasks() && fence_.masks.empty())
    or_warn([&] { set_own_affinity(to_kernel_mask(own.cpus)); });
  if (placement_.narrows_gpu_variables) host_.keep_gpu_variables();
  std::vector<Variable> variables = own.variables;
  if (placement_.words != 0) variables.push_back(record_of(own.variables));
  for (const Variable& variable : variables) {
    if (!host_.set_variable(variable.name.c_str(), variable.value.c_str()))
      warn(slurm_could_not("set " + variable.name).what());
  }
  // A NUMA node without memory fails this for task after task.
  const auto warn_once = [&](const std::exception& error) {
    if (placement_.user_gave(PINFOLD_WORD_MEM) && approval.first_to_speak()) warn(error.what());
  };
  if (own.memory_node) guarded([&] { prefer_memory_node(*own.memory_node); }, warn_once);
  if (shows_binding_) show_binding(task, approval.grants(task));
}

void PlacedStep::show_binding(unsigned task, std::span<const bool> grants) const {
  TaskPlacement actual = placement_.tasks.at(task);
  actual.cpus = to_cpus(own_affinity());
  // The task has the placement from before the fork.
  if (devices_come_late() && !actual.own_devices.empty()) {
    actual.own_devices.assign(grants.begin(), grants.end());
    actual.target_devices = actual.own_devices;
  }
  // task/affinity may apply --mem-bind after this hook.
  std::string memory_policy = describe_memory_policy();
  if (node_.config.has_affinity_plugin && !request_.asked_mem_bind.empty())
    memory_policy = "by --mem-bind=" + request_.asked_mem_bind;
  tell_user(spool_.node, {binding_line(fenced(), placement_, name_.ranks[task], actual, memory_policy)});
}

}  // namespace pinfold
