// How near running tasks, and the workers that they have started, are to their GPUs.
#include <algorithm>

#include "command/audit/audit.h"
#include "place/gpu_shares.h"
#include "place/workers.h"

namespace pinfold {
namespace {

// slurmstepd forks a step's tasks in rank order. Once some have ended, a task's position no longer gives its
// rank.
bool are_all_there(std::span<const JudgedTask> tasks) {
  return std::ranges::all_of(tasks, [&](const JudgedTask& task) {
    return task.process->tasks_on_node.value_or(tasks.size()) == tasks.size();
  });
}

// For a task that uses some of its `own_devices`, when it is not known which. The nearness is unknown unless
// each of those GPUs gives the same.
std::optional<Proximity> whichever_is_its_own(const Audit& audit, const JudgedTask& task) {
  std::optional<Proximity> common;
  for (const Gres& gpu : granted_gres(audit.devices, task.own_devices)) {
    Grants only_this(audit.devices.size());
    gpu.grant(only_this);
    const auto proximity = audit.locality.judge(only_this, task.process->affinity);
    if (common && common != proximity) return Proximity();
    common = proximity;
  }
  return common ? common : task.proximity;
}

// Walks the processes below a task, and lists as a worker each one that has GPUs of its own. A process whose
// children divide its GPUs is a launcher, and is left out.
class WorkerSearch {
 public:
  WorkerSearch(const Audit& audit, const RunningStep& step, JudgedTask& task) : audit_(audit), task_(task) {
    for (const RunningProcess& process : step.processes) children_.emplace(process.parent, &process);
    const bool is_fenced = audit.config.cgroup.constrain_devices;
    open_ = is_fenced ? task.own_devices : Grants(audit.devices.size(), true);
  }

  void visit(const RunningProcess& process, const ProcessView& parent, unsigned depth) {
    constexpr unsigned kDeepest = 32;
    if (depth > kDeepest) return;
    const ProcessView view = view_or_parents(process, parent);
    const std::size_t found_before = task_.workers.size();
    const auto [first, last] = children_.equal_range(process.pid);
    for (auto child = first; child != last; ++child) visit(*child->second, view, depth + 1);

    // Only so many are judged, as a job can claim any number of workers.
    constexpr std::size_t kMostWorkers = 256;
    const bool is_a_launcher = !view.worker && task_.workers.size() > found_before;
    const bool claims_too_many = view.worker && view.worker->count.value_or(view.worker->rank) > kMostWorkers;
    const bool has_too_many = claims_too_many || found_before >= kMostWorkers;
    if (only_follows(view, parent) || is_a_launcher || has_too_many) return;
    const auto team = team_of(audit_.devices, task_.own_devices, view);
    if (!team || view.gpus.empty()) return;
    const Grants& gpus = team->gpus.at(team->own);
    const CpuSet cpus = affinity_at_work(&process);
    const Proximity proximity = audit_.locality.judge(gpus, cpus).value_or(Proximity());
    const auto rank = view.worker ? std::optional(view.worker->rank) : std::nullopt;
    task_.workers.push_back({process.pid, rank, cpus, gpus, proximity});
  }

 private:
  ProcessView view_or_parents(const RunningProcess& process, const ProcessView& parent) const try {
    if (process.environment.values.empty()) return parent;
    return view_of(audit_.devices, open_, process.environment.look_up(), parent);
  } catch (const Error&) {
    return parent;
  }

  // A wrapper script keeps its mask while it waits for the program that it has bound.
  CpuSet affinity_at_work(const RunningProcess* process) const {
    while (process->threads.size() == 1 && process->threads[0].count == 1 &&
           children_.count(process->pid) == 1) {
      const RunningProcess* child = children_.find(process->pid)->second;
      if (child->affinity == process->affinity || !child->affinity.within(process->affinity)) break;
      process = child;
    }
    return process->affinity;
  }

  const Audit& audit_;
  JudgedTask& task_;
  Grants open_;
  std::multimap<pid_t, const RunningProcess*> children_;
};

// A task with workers is as near as the farthest of them.
void add_workers(const Audit& audit, const RunningStep& step, JudgedTask& task) {
  const ProcessView origin{std::nullopt, gpus_in_runtime_order(audit.devices, task.own_devices)};
  if (origin.gpus.size() < 2) return;
  WorkerSearch(audit, step, task).visit(*task.process, origin, 0);
  if (task.workers.empty()) return;
  std::ranges::stable_sort(task.workers, {}, &JudgedWorker::rank);
  const auto nearness = [](const JudgedWorker& worker) { return worker.proximity.nearness; };
  task.proximity = std::ranges::max_element(task.workers, {}, nearness)->proximity;
}

}  // namespace

std::vector<JudgedTask> judge_running_tasks(const Audit& audit, const AuditedJob& job,
                                            const RunningStep& step) {
  // A task's devices are taken from its fence, if this user can see that and it holds. Otherwise all that is
  // known is that srun's tasks have some of their job's devices.
  const auto open = widest_fence(step).devices;
  const bool is_fenced =
      open && audit.config.cgroup.constrain_devices &&
      granted_gres(audit.devices, *open).size() <= allocated_gpu_count(job).value_or(UINT32_MAX);
  const auto of_job = is_fenced ? std::nullopt : allocated_devices(audit, job);
  std::vector<JudgedTask> tasks;
  for (const RunningProcess& process : step.processes) {
    if (process.is_task)
      tasks.push_back(
          {&process, (is_fenced ? process.fence.devices : of_job).value_or(Grants()), Proximity()});
  }
  if (tasks.empty() || (!is_fenced && !of_job)) return tasks;

  const Grants first = tasks[0].own_devices;
  const bool all_alike = std::ranges::count(tasks, first, &JudgedTask::own_devices) == std::ssize(tasks);
  const bool is_unsure = step.started_by_srun() && (!is_fenced || (all_alike && !are_all_there(tasks)));
  const std::vector<Grants> shares =
      shares_by_rank(first, gpus_in_runtime_order(audit.devices, first), tasks.size());
  for (std::size_t at = 0; at < tasks.size(); ++at) {
    JudgedTask& task = tasks[at];
    if (all_alike && !is_unsure) task.own_devices = shares[at];
    task.proximity = audit.locality.judge(task.own_devices, task.process->affinity);
    if (is_unsure) {
      task.proximity = whichever_is_its_own(audit, task);
    } else if (!all_alike || tasks.size() == 1) {
      add_workers(audit, step, task);
    }
  }
  return tasks;
}

}  // namespace pinfold
