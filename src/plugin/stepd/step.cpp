#include "plugin/stepd/step.h"

#include <unistd.h>

#include "plan/memory.h"
#include "plugin/host/host.h"
#include "plugin/host/spool.h"
#include "plugin/stepd/gather.h"

namespace pinfold {

Step::Step(const pinfold_host& host, const pinfold_node& node, const pinfold_step& step)
    : host_(host),
      cgroups_(host, std::string(or_empty(node.cgroup_mount))),
      limits_(host, cgroups_),
      oom_(host, cgroups_, step.tasks),
      gate_(host, node.name, step.tasks, slurm_devices(host, PINFOLD_NODE).size()),
      spool_(spool_of(node)) {}

void Step::prepare(const pinfold_node& node, const pinfold_step& step) {
  Survey survey = load_survey(host_, node);
  const unsigned cores_at_last_launch = survey.slurmctld_cores;
  cgroups_.create(node_config(node), step.v1_cgroup);
  node_ = gather_node(host_, node, std::move(survey), cgroups_);
  request_ = gather_request(host_, *node_, step);
  if (request_.slurmctld_cores == 0) request_.slurmctld_cores = cores_at_last_launch;

  make_plan();
  if (plan_.wants_gres_flag) {
    const JobMemo asked = update_job_memo(spool_, step.job_id, [&](JobMemo& memo) {
      if (std::exchange(memo.has_gres_flag, 1) == 0) memo.gres_flag = host_.gres_flag();
    });
    request_.gres_flag = static_cast<pinfold_gres_flag>(asked.gres_flag);
    make_plan();
  }
  enforce_plan();
  gate_.follow(*node_, plan_);
  const std::string job = job_line(*node_, plan_);
  const auto hash = static_cast<std::uint16_t>(std::hash<std::string>()(job) % UINT16_MAX + 1);
  update_job_memo(spool_, step.job_id, [&](JobMemo& memo) {
    if (std::exchange(memo.line_hash, hash) != hash) log(host_, PINFOLD_INFO, job);
  });
  write_log(step_lines(*node_, plan_));
  prepared_ = true;
}

// A Refusal takes the same way out as a failure to enforce.
void Step::make_plan() {
  auto outcome = plan_step(*node_, request_);
  if (const auto* refusal = std::get_if<Refusal>(&outcome)) {
    if (refusal->drains_node) throw NodeFault("{}", refusal->reason);
    throw Error("{}", refusal->reason);
  }
  plan_ = std::get<StepPlan>(std::move(outcome));
}

void Step::enforce_plan() {
  if (plan_.fences_cpus) limits_.write_cpusets(plan_.cpus);
  if (plan_.memory) {
    limits_.write_memory(*plan_.memory);
    oom_.start();
  }
  limits_.load_filter(PINFOLD_JOB, 0, plan_.devices.job.filter);
  limits_.load_filter(PINFOLD_STEP, 0, plan_.devices.step.filter);
  // On v1 the tasks get their cgroups from slurmstepd. On v2 it has one of its own.
  if (cgroups_.v1()) cgroups_.admit(getpid());
  if (!plan_.new_masks.empty()) host_.set_masks(plan_.new_masks.c_str());
  if (plan_.fences_cpus) host_.set_cpu_frequency(plan_.cpus.step.list().c_str());
}

void Step::admit_task(unsigned task, pid_t pid) {
  require_fence();
  if (const auto owner = plan_.tasks.at(task).cgroup_owner) {
    cgroups_.admit_to_task_group(*owner, pid);
  } else {
    cgroups_.admit_task(pid, plan_.tasks.size() == 1);
  }
  ++admitted_;
}

void Step::fence_tasks() {
  if (admitted_ != plan_.tasks.size() || !prepared_) throw Error("the step has no fence");
  cgroups_.check_admitted();
  if (plan_.wants_task_devices) {
    request_.task_devices = ask_task_devices(host_, request_.tasks());
    make_plan();
  }
  for (unsigned at = 0; at < plan_.tasks.size(); ++at) {
    const TaskPlan& task = plan_.tasks[at];
    if (task.cgroup_owner == at) limits_.load_filter(PINFOLD_TASK, at, plan_.task_fences[task.fence].filter);
  }
  const TaskNearness nearness = nearness_of_tasks(*node_, plan_);
  write_log(task_lines(*node_, plan_, nearness));
  gate_.verdict().approve(plan_);
  count_placed(nearness);
}

void Step::adopt(pid_t pid) {
  require_fence();
  // When an adopted process ends, Slurm offers every orphan in the step, slurmstepd among them.
  if (pid != getpid()) cgroups_.admit(pid);
}

void Step::shrink_memory(std::uint64_t job_mib, std::uint64_t step_mib) {
  require_fence();
  if (!plan_.memory) return;
  if (job_mib > request_.job_memory_mib || step_mib > request_.step_memory_mib) {
    throw Error("a running job's memory can only shrink, not go from {} to {} MiB", request_.job_memory_mib,
                job_mib);
  }
  limits_.write_memory({job_memory_limits(node_->config, job_mib), memory_limits(node_->config, step_mib)});
  request_.job_memory_mib = job_mib;
  request_.step_memory_mib = step_mib;
  log(host_, PINFOLD_INFO,
      message("memory is now {} MiB for the job and {} MiB for the step", job_mib, step_mib));
}

bool Step::finish() {
  if (gate_.verdict().has_failed_proof()) count_refused();
  oom_.stop();
  return cgroups_.destroy();
}

void Step::refuse(const Refusal& refusal) {
  refused_ = true;
  gate_.verdict().refuse(refusal.reason);
  log(host_, PINFOLD_ERROR, message("step refused: {}", refusal.reason));
  if (refusal.drains_node && !host_.drain(printable("pinfold: " + refusal.reason).c_str())) {
    log(host_, PINFOLD_ERROR, message("slurmctld did not take the request to drain the node"));
  }
  count_refused();
}

void Step::require_fence() const {
  if (!prepared_ || refused_) throw Error("the step has no fence");
}

void Step::write_log(const std::vector<LogLine>& lines) const {
  for (const LogLine& line : lines) log(host_, line.severity, line.text);
}

// A script or a shell is not placed beside devices, so only srun's tasks are counted by their nearness.
void Step::count_placed(const TaskNearness& nearness) const {
  StepCounts more{.placed = 1};
  if (plan_.kind == PINFOLD_TASKS) {
    for (const auto& each : nearness) ++(each ? more.tasks.at(number(*each)) : more.tasks_without_devices);
  }
  count(more);
}

void Step::count_refused() {
  if (!std::exchange(counted_refused_, true)) count({.refused = 1});
}

void Step::count(const StepCounts& more) const {
  guarded([&] { add_step_counts(spool_, more); },
          [&](const std::exception& error) {
            log(host_, PINFOLD_WARNING, message("this step is missing from the metrics: {}", error.what()));
          });
}

}  // namespace pinfold
