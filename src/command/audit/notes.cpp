// The notes of an audit: what may make a job slow, though every fence holds.
#include <algorithm>

#include "command/audit/audit.h"

namespace pinfold {
namespace {

// Two processes on a CPU are often just a program and its helper.
constexpr unsigned kFewestCrowdedWorkers = 3;
// Memory on other NUMA nodes gets a note only if it is at least this much, and a quarter of the step's.
constexpr std::uint64_t kLeastRemoteMemory = std::uint64_t{32} << 20U;

// A NUMA node may have only memory, as that of a GPU does on Grace. hwloc lists the nearest CPUs for such a
// node too.
bool has_cpus_of_its_own(const Topology& topology, const NumaNode& node) {
  for (const Cpu cpu : node.cpus) {
    if (topology.numa_nodes.at(topology.home_of(cpu)).id == node.id) return true;
  }
  return false;
}

class NoteTaker {
 public:
  NoteTaker(const Audit& audit, const AuditedJob& job, std::vector<Note>& notes)
      : audit_(audit), job_(job), notes_(notes) {}

  void run() {
    const auto allocated = allocated_cpus(audit_, job_);
    for (const RunningStep& step : job_.running.steps) {
      if (!step.has_stepd || step.processes.empty()) continue;
      const std::string name = job_.running.label() + "." + step.name;
      CpuSet available = widest_fence(step).cpus.value_or(CpuSet());
      if (allocated) available &= *allocated;
      std::vector<ThreadGroup> threads = threads_by_affinity(step);
      // A step gets one such note. The narrowest affinity is tried first, as it says the most.
      std::ranges::stable_sort(threads, {}, [](const ThreadGroup& group) { return group.cpus.size(); });
      for (const ThreadGroup& group : threads) {
        if (note_crowding(step, name, threads, group.cpus, available)) break;
      }
      note_remote_memory(step, name, threads);
    }
    note_memory_limit();
    const CpuSet enforced = widest_fence(job_.running.steps).cpus.value_or(CpuSet());
    note_outsiders(allocated.value_or(enforced));
  }

 private:
  void add(Code code, std::string text) { notes_.push_back({code, job_.running.id, std::move(text)}); }

  // Adds a note, and returns true, if more threads are running on `cpus` than there are CPUs. Workers often
  // sleep at the moment of the audit. So processes without children are counted too, if the step has other
  // cores that they could use.
  bool note_crowding(const RunningStep& step, const std::string& name, std::span<const ThreadGroup> threads,
                     const CpuSet& cpus, const CpuSet& available) {
    unsigned running = 0;
    for (const ThreadGroup& group : threads) {
      if (group.cpus.within(cpus)) running += group.running;
    }
    if (running > cpus.size()) {
      add(Code::crowded_cpus,
          message("step {} has {} running threads that are confined to CPUs {}, of its {}", name, running,
                  cpus.list(), (available | cpus).list()));
      return true;
    }
    const auto is_worker = [&](const RunningProcess& process) {
      return !process.has_children && process.affinity.within(cpus);
    };
    const auto workers = static_cast<unsigned>(std::ranges::count_if(step.processes, is_worker));
    if (workers <= cpus.size() || workers < kFewestCrowdedWorkers) return false;
    const Topology& topology = audit_.machine.topology();
    if (count_cores(topology, available) <= count_cores(topology, cpus)) return false;
    add(Code::crowded_cpus, message("step {} has {} processes that are confined to CPUs {}, of its {}", name,
                                    workers, cpus.list(), available.list()));
    return true;
  }

  void note_remote_memory(const RunningStep& step, const std::string& name,
                          std::span<const ThreadGroup> threads) {
    CpuSet cpus;
    for (const ThreadGroup& group : threads) cpus |= group.cpus;
    std::uint64_t total = 0;
    std::uint64_t remote = 0;
    IdSet<unsigned> remote_nodes;
    const Topology& topology = audit_.machine.topology();
    for (const NumaNode& node : topology.numa_nodes) {
      const auto bytes = step.memory.find(node.id);
      if (bytes == step.memory.end() || bytes->second == 0) continue;
      total += bytes->second;
      if (node.cpus.meets(cpus) || !has_cpus_of_its_own(topology, node)) continue;
      remote += bytes->second;
      remote_nodes.add(node.id);
    }
    if (remote < kLeastRemoteMemory || remote < total / 4) return;
    add(Code::remote_memory, message("step {} has {} of its {} MiB on NUMA node {}, away from its CPUs {}",
                                     name, remote >> 20U, total >> 20U, remote_nodes.list(), cpus.list()));
  }

  void note_memory_limit() {
    std::uint64_t reclaims = 0;
    for (const RunningStep& step : job_.running.steps) reclaims = std::max(reclaims, step.reclaims_at_limit);
    if (reclaims == 0) return;
    add(Code::memory_at_limit,
        message("job {} is at its memory limit, and the kernel has had to reclaim its memory {} time(s)",
                job_.running.label(), reclaims));
  }

  void note_outsiders(const CpuSet& cpus) {
    for (const Outsider& outsider : audit_.outsiders) {
      if (!outsider.cpus.meets(cpus)) continue;
      add(Code::outside_process,
          message("process {} ({}, of user {}) is in no job, and is busy on CPUs {} of job {}", outsider.pid,
                  outsider.name, outsider.user, (outsider.cpus & cpus).list(), job_.running.label()));
    }
  }

  const Audit& audit_;
  const AuditedJob& job_;
  std::vector<Note>& notes_;
};

}  // namespace

void take_notes(const Audit& audit, const AuditedJob& job, std::vector<Note>& notes) {
  NoteTaker(audit, job, notes).run();
}

}  // namespace pinfold
