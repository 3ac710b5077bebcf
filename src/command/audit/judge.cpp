// The findings of an audit: fences that are wider than the allocation, tasks away from their devices, and
// leftovers.
#include <algorithm>

#include "command/audit/audit.h"
#include "command/jobs/leftovers.h"
#include "plan/memory.h"

namespace pinfold {
namespace {

class JobJudge {
 public:
  JobJudge(const Audit& audit, const Locality& locality, const AuditedJob& job, Findings& findings)
      : audit_(audit), locality_(locality), job_(job), findings_(findings) {}

  void check_steps() {
    if (job_.running.steps.empty()) {
      add("leftover-cgroup", message("cgroup {} has outlived its job", job_.running.cgroup));
    }
    for (const RunningStep& step : job_.running.steps) {
      const std::string name = job_.running.label() + "." + step.name;
      const Enforced fence = widest_fence(step.processes);
      if (!step.has_stepd) report_leftovers(step);
      if (!report_moved_processes(step, name) && fence.cpus) check_cpus(*fence.cpus, name);
      if (fence.memory) check_memory(*fence.memory, name);
      if (fence.devices) check_devices(*fence.devices, name);
      if (step.started_by_srun()) check_tasks(step, name);
      if (step.name == "batch") check_batch_script(step);
    }
  }

  // Cores that Slurm gave to both jobs, as with OverSubscribe or to a suspended job, are shared on purpose.
  // Where that cannot be told, it is a finding only on a node that fences no cores. `cpus` has those of each
  // job.
  void check_sharing(const CpuSet& own, std::span<const CpuSet> cpus) {
    CpuSet shared;
    std::vector<std::string> others;
    for (std::size_t at = 0; at < cpus.size(); ++at) {
      const AuditedJob& other = audit_.jobs[at];
      if (&other == &job_ || !own.meets(cpus[at])) continue;
      CpuSet both = own & cpus[at];
      if (job_.allocation && other.allocation) {
        const CoreSet meant = job_.allocation->cores & other.allocation->cores;
        if (!meant.empty() && !audit_.core_order_known) continue;
        both -= audit_.machine.cpus_of(meant);
      } else if (audit_.config.cgroup.constrain_cores) {
        continue;
      }
      if (both.empty()) continue;
      shared |= both;
      others.push_back(other.running.label());
    }
    if (others.empty()) return;
    add("shared-cores", message("job {} shares cores {} (CPUs {}) with job {}", job_.running.label(),
                                audit_.machine.cores_of(shared).list(), shared.list(), join(others, ",")));
  }

 private:
  void add(const char* code, std::string text) {
    Finding& finding = findings_.emplace_back();
    finding.code = code;
    finding.about = Finding::About::running_job;
    finding.text = std::move(text);
    finding.job = job_.running.id;
    const bool fences_hold = finding.code == "remote-task" || finding.code == "leftover-cgroup";
    finding.severity = fences_hold ? Severity::warning : Severity::error;
  }

  void report_leftovers(const RunningStep& step) {
    Leftover leftover{job_.running.id, step.name, job_.running.cgroup, {}};
    for (const RunningProcess& process : step.processes) leftover.pids.push_back(process.pid);
    if (leftover.pids.empty()) {
      add("leftover-cgroup", message("cgroup {} has outlived its job", step.cgroup));
    } else {
      add("leftover-processes", leftover_text(leftover));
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
    add("cpus-wider",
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
      add("cpus-wider", message("step {} can run on CPUs {}, which its job was not given", name,
                                (enforced - *allocated).list()));
      return;
    }
    const std::size_t cores = hardware_cores(audit_.machine.topology(), enforced).size();
    if (cores <= job_.allocation->cores.size()) return;
    add("cpus-wider", message("step {} can run on {} cores (CPUs {}), and its job was given {}", name, cores,
                              enforced.list(), job_.allocation->cores.size()));
  }

  void check_memory(std::uint64_t limit, const std::string& name) {
    if (!job_.allocation || job_.allocation->memory_mib == 0 || !audit_.config.schedules_memory) return;
    // With no memory fence in the config, the job is due what ConstrainRAMSpace would give it.
    NodeConfig config = audit_.config;
    if (!config.cgroup.constrain_swap) config.cgroup.constrain_ram = true;
    const std::uint64_t due = memory_limits(config, job_.allocation->memory_mib).hard;
    if (limit <= due) return;
    add("memory-wider",
        message("step {} can use more than the {} MiB that its job is due", name, due >> 20U));
  }

  void check_devices(const Grants& open, const std::string& name) {
    const std::span<const GresDevice> devices = audit_.devices;
    if (const auto allocated = allocated_devices(audit_, job_)) {
      Grants extra(devices.size());
      for (std::size_t at = 0; at < extra.size(); ++at) {
        extra[at] = open[at] && !granted_by_any_name(devices, *allocated, devices[at].id);
      }
      if (std::ranges::count(extra, true) == 0) return;
      add("devices-wider", message("step {} can open {}, which its job was not given", name,
                                   join(paths_of(devices, extra), ",")));
    } else if (const auto given = allocated_gpu_count(job_)) {
      const unsigned count = count_gpus(devices, open);
      if (count <= *given) return;
      add("devices-wider", message("step {} can open {} GPUs ({}), and its job was given {}", name, count,
                                   join(paths_of(devices, open), ","), *given));
    }
  }

  void check_tasks(const RunningStep& step, const std::string& name) {
    for (const RunningProcess& process : step.processes) {
      if (!process.is_task || nearness_of_process(audit_, locality_, job_, process) != Nearness::remote)
        continue;
      const std::string task =
          process.rank ? std::to_string(*process.rank) : formatted("with pid {}", process.pid);
      const Grants devices = devices_in_reach(audit_, job_, process).value();
      add("remote-task", message("task {} of step {} runs on CPUs {}, away from {}", task, name,
                                 process.affinity.list(), join(paths_of(audit_.devices, devices), ",")));
    }
  }

  // A script may sit anywhere while srun does the work, and may span the sockets as its job does. But without
  // srun, and with no CPU near any of its devices, all of the job's work is remote.
  void check_batch_script(const RunningStep& step) {
    if (std::ranges::any_of(job_.running.steps, &RunningStep::started_by_srun)) return;
    const auto script = std::ranges::find(step.processes, true, &RunningProcess::is_task);
    if (script == step.processes.end()) return;
    const auto devices = devices_in_reach(audit_, job_, *script);
    if (!devices) return;
    const Reach reach = locality_.reach(*devices);
    CpuSet cpus;
    for (const RunningProcess& process : step.processes) cpus |= process.affinity;
    if (!reach.known() || cpus.meets(reach.package)) return;
    add("remote-task",
        message("the batch script of job {} runs on CPUs {}, away from {}", job_.running.label(), cpus.list(),
                join(paths_of(audit_.devices, *devices), ",")));
  }

  const Audit& audit_;
  const Locality& locality_;
  const AuditedJob& job_;
  Findings& findings_;
};

}  // namespace

Findings judge(const Audit& audit) {
  std::vector<CpuSet> cpus;
  for (const AuditedJob& job : audit.jobs) cpus.push_back(enforced_cpus(job.running).value_or(CpuSet()));
  const Locality locality(audit.machine, audit.devices);
  Findings findings;
  for (std::size_t at = 0; at < audit.jobs.size(); ++at) {
    JobJudge judge(audit, locality, audit.jobs[at], findings);
    judge.check_steps();
    judge.check_sharing(cpus[at], cpus);
  }
  return findings;
}

}  // namespace pinfold
