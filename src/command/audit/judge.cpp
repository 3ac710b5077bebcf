// What is wrong in an audit. Nothing here does I/O.
#include <algorithm>

#include "command/audit/audit.h"
#include "model/locality.h"
#include "plan/memory.h"

namespace pinfold {
namespace {

std::string job_label(const RunningJob& job) { return job.id ? std::to_string(*job.id) : job.cgroup; }

std::optional<CpuSet> job_cpus(const RunningJob& job) {
  std::optional<CpuSet> cpus;
  for (const RunningStep& step : job.steps) {
    if (const auto own = widest_fence(step.processes).cpus) cpus = cpus.value_or(CpuSet()) | *own;
  }
  return cpus;
}

class Judge {
 public:
  explicit Judge(const Audit& audit) : audit_(audit) {}

  Findings run() {
    for (const AuditedJob& job : audit_.jobs) {
      job_ = &job;
      if (job.running.steps.empty()) {
        add("leftover-cgroup", message("cgroup {} has outlived its job", job.running.cgroup));
      }
      for (const RunningStep& step : job.running.steps) {
        const std::string name = job_label(job.running) + "." + step.name;
        check_leftovers(step, name);
        if (job.allocation) check_width(widest_fence(step.processes), *job.allocation, name);
        check_nearness(step, name);
      }
      check_sharing();
    }
    return std::move(findings_);
  }

 private:
  void add(const char* code, std::string text) {
    findings_.push_back({.code = code,
                         .about = Finding::About::running_job,
                         .text = std::move(text),
                         .job = job_->running.id});
  }

  void check_leftovers(const RunningStep& step, const std::string& name) {
    if (step.has_stepd) return;
    std::vector<pid_t> pids;
    for (const RunningProcess& process : step.processes) pids.push_back(process.pid);
    if (pids.empty()) {
      add("leftover-cgroup", message("cgroup {} has outlived its job", step.cgroup));
    } else {
      add("leftover-processes",
          message(
              "processes {} of step {} have outlived its slurmstepd, on CPUs that other jobs may be given",
              join(pids, ","), name));
    }
  }

  void check_width(const Enforced& fence, const Allocation& allocation, const std::string& name) {
    const CpuSet allocated = audit_.machine.cpus_of(allocation.cores);
    if (fence.cpus && !fence.cpus->within(allocated)) {
      add("cpus-wider", message("step {} can run on CPUs {}, which its job was not given", name,
                                (*fence.cpus - allocated).list()));
    }
    NodeConfig config = audit_.config;
    config.cgroup.constrain_ram = config.cgroup.constrain_ram || !config.cgroup.constrain_swap;
    const std::uint64_t due = memory_limits(config, allocation.memory_mib).hard;
    if (fence.memory && *fence.memory > due && config.schedules_memory && allocation.memory_mib > 0) {
      add("memory-wider",
          message("step {} can use more than the {} MiB that its job is due", name, due >> 20U));
    }
    if (!fence.devices || !job_->granted) return;
    Grants extra(audit_.devices.size());
    for (std::size_t at = 0; at < extra.size(); ++at) {
      extra[at] =
          (*fence.devices)[at] && !granted_by_any_name(audit_.devices, *job_->granted, audit_.devices[at].id);
    }
    if (std::ranges::count(extra, true) > 0) {
      add("devices-wider", message("step {} can open {}, which its job was not given", name,
                                   list_devices(audit_.devices, extra)));
    }
  }

  // A batch script or a shell is no rank, and may sit anywhere.
  void check_nearness(const RunningStep& step, const std::string& name) {
    if (!to_number<unsigned>(step.name.substr(0, step.name.find('+')))) return;
    for (const RunningProcess& process : step.processes) {
      if (!process.rank || !process.fence.devices || nearness(audit_, process) != "remote") continue;
      add("remote-task",
          message("task {} of step {} runs on CPUs {}, away from {}", *process.rank, name,
                  process.affinity.list(), list_devices(audit_.devices, *process.fence.devices)));
    }
  }

  // Cores that Slurm gave to both jobs, as with OverSubscribe, are shared on purpose.
  void check_sharing() {
    const auto own = job_cpus(job_->running);
    if (!own) return;
    CpuSet shared;
    std::vector<std::string> others;
    for (const AuditedJob& other : audit_.jobs) {
      CpuSet both = &other == job_ ? CpuSet() : *own & job_cpus(other.running).value_or(CpuSet());
      if (!both.empty() && job_->allocation && other.allocation) {
        both -= audit_.machine.cpus_of(job_->allocation->cores & other.allocation->cores);
      }
      if (both.empty()) continue;
      shared |= both;
      others.push_back(job_label(other.running));
    }
    if (others.empty()) return;
    add("shared-cores", message("job {} shares cores {} (CPUs {}) with job {}", job_label(job_->running),
                                audit_.machine.cores_of(shared).list(), shared.list(), join(others, ",")));
  }

  const Audit& audit_;
  const AuditedJob* job_ = nullptr;
  Findings findings_;
};

}  // namespace

Enforced widest_fence(const std::vector<RunningProcess>& processes) {
  if (processes.empty()) return {};
  Enforced widest = processes.front().fence;
  const auto widen = [](auto& into, const auto& from, const auto& combine) {
    into = into && from ? std::optional(combine(*into, *from)) : std::nullopt;
  };
  for (const RunningProcess& process : processes) {
    widen(widest.cpus, process.fence.cpus, std::bit_or());
    widen(widest.memory, process.fence.memory,
          [](std::uint64_t left, std::uint64_t right) { return std::max(left, right); });
    widen(widest.devices, process.fence.devices, [](Grants left, const Grants& right) {
      for (std::size_t at = 0; at < left.size(); ++at) left[at] = left[at] || right[at];
      return left;
    });
  }
  return widest;
}

std::string nearness(const Audit& audit, const RunningProcess& process) {
  if (!process.fence.devices) return "unknown";
  if (std::ranges::count(*process.fence.devices, true) == 0) return "";
  const Reach reach = Locality(audit.machine, audit.devices).reach(*process.fence.devices);
  if (!reach.known()) return "unknown";
  return reach.local(process.affinity) ? "local" : "remote";
}

Findings judge(const Audit& audit) { return Judge(audit).run(); }

}  // namespace pinfold
