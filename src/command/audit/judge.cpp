// The findings of an audit: fences that are wider than the allocation, tasks away from their devices, and
// leftovers.
#include <algorithm>

#include "command/audit/audit.h"
#include "command/jobs/leftovers.h"
#include "fence/memory.h"
#include "report/advice.h"

namespace pinfold {
namespace {

class JobJudge {
 public:
  JobJudge(const Audit& audit, const AuditedJob& job, Conclusions& conclusions)
      : audit_(audit), job_(job), conclusions_(conclusions) {}

  void check_steps() {
    if (job_.running.steps.empty()) {
      add(Code::leftover_cgroup, message("cgroup {} has outlived its job", job_.running.cgroup));
    }
    for (const RunningStep& step : job_.running.steps) {
      const std::string name = job_.running.label() + "." + step.name;
      const Enforced fence = widest_fence(step);
      if (!step.has_stepd) report_leftovers(step);
      if (!report_moved_processes(step, name) && fence.cpus) check_cpus(*fence.cpus, name);
      if (fence.memory) check_memory(*fence.memory, name);
      if (fence.devices) check_devices(*fence.devices, name);
      check_tasks(step, name);
    }
  }

  // Cores that Slurm gave to both jobs, as with OverSubscribe or to a suspended job, are shared on purpose.
  // If an allocation is unknown, sharing is a finding only on a node without ConstrainCores. `cpus` has the
  // enforced CPUs of each job of the audit.
  void check_sharing(const CpuSet& own, std::span<const CpuSet> cpus) {
    CpuSet shared;
    std::vector<std::string> others;
    std::vector<std::string> on_purpose;
    for (std::size_t at = 0; at < cpus.size(); ++at) {
      const AuditedJob& other = audit_.jobs[at];
      if (&other == &job_ || !own.meets(cpus[at])) continue;
      const bool known = job_.allocation && other.allocation;
      const CoreSet meant = known ? job_.allocation->cores & other.allocation->cores : CoreSet();
      const bool may_be_meant = known ? !meant.empty() : audit_.config.cgroup.constrain_cores;
      if (may_be_meant) on_purpose.push_back(other.running.label());
      const CpuSet both =
          (own & cpus[at]) - audit_.machine.cpus_of(real_cores(job_.pairs.value_or(CorePairs()), meant));
      if (both.empty() || (may_be_meant && !(known && audit_.core_order_known && job_.pairs))) continue;
      shared |= both;
      others.push_back(other.running.label());
    }
    if (!on_purpose.empty()) {
      conclusions_.notes.push_back(
          {Code::overlapping_jobs, job_.running.id,
           message("job {} has CPUs in common with job {}, as under OverSubscribe or preemption",
                   job_.running.label(), join(on_purpose, ","))});
    }
    if (others.empty()) return;
    add(Code::shared_cores,
        message("job {} shares cores {} (CPUs {}) with job {}", job_.running.label(),
                audit_.machine.cores_of(shared).list(), shared.list(), join(others, ",")));
  }

 private:
  void add(Code code, std::string text) {
    const bool fences_hold = code == Code::remote_task || code == Code::leftover_cgroup;
    conclusions_.findings.push_back(
        {.code = code, .text = std::move(text), .severity = error_if(!fences_hold), .job = job_.running.id});
  }

  void report_leftovers(const RunningStep& step) {
    Leftover leftover{job_.running.id, step.name, job_.running.cgroup, {}};
    for (const RunningProcess& process : step.processes) leftover.pids.push_back(process.pid);
    if (leftover.pids.empty()) {
      add(Code::leftover_cgroup, message("cgroup {} has outlived its job", step.cgroup));
    } else {
      add(Code::leftover_processes, leftover_text(leftover));
    }
  }

  bool report_moved_processes(const RunningStep& step, const std::string& name) {
    std::vector<pid_t> pids;
    const RunningProcess* last = nullptr;
    for (const RunningProcess& process : step.processes) {
      if (process.moved_to_cpuset.empty()) continue;
      pids.push_back(process.pid);
      last = &process;
    }
    if (last == nullptr) return false;
    add(Code::cpus_wider,
        message("processes {} of step {} have left their job's cpuset for {}, as happens when all "
                "of its CPUs go offline, and can run on CPUs {}",
                join(pids, ","), name, last->moved_to_cpuset,
                last->fence.cpus.value_or(last->affinity).list()));
    return true;
  }

  void check_cpus(const CpuSet& enforced, const std::string& name) {
    if (!job_.allocation) return;
    if (const auto allocated = allocated_cpus(audit_, job_)) {
      if (enforced.within(*allocated)) return;
      add(Code::cpus_wider, message("step {} can run on CPUs {}, which its job was not given", name,
                                    (enforced - *allocated).list()));
      return;
    }
    const unsigned cores = count_cores(audit_.machine.topology(), enforced);
    if (cores <= job_.allocation->cores.size()) return;
    add(Code::cpus_wider, message("step {} can run on {} cores (CPUs {}), and its job was given {}", name,
                                  cores, enforced.list(), job_.allocation->cores.size()));
  }

  void check_memory(std::uint64_t limit, const std::string& name) {
    if (!job_.allocation || job_.allocation->memory_mib == 0 || !audit_.config.schedules_memory) return;
    // If the config has no memory fence, compare with the limit that ConstrainRAMSpace would set.
    NodeConfig config = audit_.config;
    if (!config.cgroup.constrain_swap) config.cgroup.constrain_ram = true;
    const std::uint64_t due = memory_limits(config, job_.allocation->memory_mib).hard;
    if (limit <= due) return;
    add(Code::memory_wider,
        message("step {} can use more than the {} MiB that its job is allowed", name, due >> 20U));
  }

  void check_devices(const Grants& open, const std::string& name) {
    const std::span<const GresDevice> devices = audit_.devices;
    if (const auto allocated = allocated_devices(audit_, job_)) {
      Grants extra(devices.size());
      for (std::size_t at = 0; at < extra.size(); ++at) {
        extra[at] = open[at] && !granted_by_any_name(devices, *allocated, devices[at].id);
      }
      if (std::ranges::count(extra, true) == 0) return;
      add(Code::devices_wider,
          message("step {} can open {}, which its job was not given", name, list_devices(devices, extra)));
    } else if (const auto given = allocated_gpu_count(job_)) {
      const std::size_t count = granted_gres(devices, open).size();
      if (count <= *given) return;
      add(Code::devices_wider, message("step {} can open {} GPUs ({}), and its job was given {}", name, count,
                                       list_devices(devices, open), *given));
    }
  }

  void check_tasks(const RunningStep& step, const std::string& name) {
    for (const auto& [process, devices, proximity, workers] : judge_running_tasks(audit_, job_, step)) {
      if (!proximity || proximity->nearness != Nearness::remote) continue;
      // A worker is recognised only by its variables. A user sets those, so they must not cause a finding.
      if (!workers.empty() && audit_.locality.judge(devices, process->affinity).value().remote_gpus == 0)
        continue;
      const std::string label =
          process->rank ? std::to_string(*process->rank) : formatted("with pid {}", process->pid);
      const std::string task = step.name == "batch" ? "the batch script of job " + job_.running.label()
                                                    : formatted("task {} of step {}", label, name);
      add(Code::remote_task, message("{} runs on CPUs {} with {} ({}): {}", task, process->affinity.list(),
                                     list_devices(audit_.devices, devices), proximity->text(),
                                     advice_for(devices, process->affinity)));
    }
  }

  // If the job has nearer CPUs, audit cannot tell why the task is not on them.
  std::string advice_for(const Grants& gpus, const CpuSet& task_cpus) const {
    const CpuSet job_cpus =
        allocated_cpus(audit_, job_).value_or(widest_fence(job_.running.steps).cpus.value_or(task_cpus));
    if (audit_.locality.judge(gpus, job_cpus).value().remote_gpus > 0) {
      return advise_job(audit_.machine, audit_.devices, gpus, job_cpus, task_cpus.size());
    }
    return message("the job has nearer CPUs; check srun's binding options");
  }

  const Audit& audit_;
  const AuditedJob& job_;
  Conclusions& conclusions_;
};

}  // namespace

Conclusions judge(const Audit& audit) {
  std::vector<CpuSet> cpus;
  for (const AuditedJob& job : audit.jobs)
    cpus.push_back(widest_fence(job.running.steps).cpus.value_or(CpuSet()));
  Conclusions conclusions;
  for (std::size_t at = 0; at < audit.jobs.size(); ++at) {
    JobJudge judge(audit, audit.jobs[at], conclusions);
    judge.check_steps();
    take_notes(audit, audit.jobs[at], conclusions.notes);
    judge.check_sharing(cpus[at], cpus);
  }
  return conclusions;
}

}  // namespace pinfold
