// `pinfold audit`: what runs on this node beside what Slurm gave it, and what follows from the two.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "command/jobs/outsiders.h"
#include "command/jobs/running.h"
#include "command/slurmctld/allocation.h"
#include "model/locality.h"
#include "model/node_config.h"
#include "rules/finding.h"

namespace pinfold {

struct TargetNode;

struct AuditedJob {
  RunningJob running;
  std::optional<Allocation> allocation{};
  std::string user{};   // the name; empty where unknown
  std::string alias{};  // 12_3 or 12+1; empty for a plain job
  std::map<std::string, std::string> step_tres{};
};

struct Audit {
  NodeConfig config;
  Machine machine;
  std::vector<GresDevice> devices;
  std::vector<AuditedJob> jobs{};
  std::vector<Outsider> outsiders{};

  // Beside task/cgroup, only slurmd knows how AutoDetect numbered the GPUs. They can then only be counted.
  bool gpu_order_known = true;
  // Slurm's core ids count the CPUs that were online when slurmd started. If some are offline now, `machine`
  // may count otherwise, and cores too can only be counted.
  bool core_order_known = true;
  bool processes_hidden = false;  // by /proc, from this user
};

// A finding is a fault of the node's. A note may explain a slow job, and never changes the exit status.
struct Note {
  std::string code;
  std::optional<std::uint32_t> job;
  std::string text;
};

// gather.cpp

Audit audit_this_node(const TargetNode& target);

// Fills in the jobs and the outsiders.
using AskJobRecords = std::function<JobRecords(std::span<const std::uint32_t> jobs)>;
void gather_jobs(Audit& audit, const std::string& cgroup_root, const std::string& node,
                 const AskJobRecords& ask);

// shares.cpp. Here and below there is no I/O, and an answer is absent where it is unknown.

std::optional<CpuSet> allocated_cpus(const Audit& audit, const AuditedJob& job);
std::optional<Grants> allocated_devices(const Audit& audit, const AuditedJob& job);
std::optional<unsigned> allocated_gpu_count(const AuditedJob& job);

// Those that are allocated. Where Slurm tells only how many GPUs, those that the job can open, if they are as
// many.
std::optional<Grants> held_devices(const Audit& audit, const AuditedJob& job);
// A GPU counts where all of its files are granted, since the instances of a MIG GPU have some in common.
unsigned count_gpus(std::span<const GresDevice> devices, const Grants& grants);

// Each once, though the instances of a MIG GPU share some.
std::vector<std::string> paths_of(std::span<const GresDevice> devices, const Grants& grants);

// The widest that any of the processes has.
Enforced widest_fence(const std::vector<RunningProcess>& processes);
// Where any of the job's processes can run.
std::optional<CpuSet> enforced_cpus(const RunningJob& job);
// The threads of all of the processes, by affinity.
std::vector<ThreadGroup> threads_by_affinity(const std::vector<RunningProcess>& processes);
// The CPUs of the hardware cores that have any of these, core by core.
std::vector<CpuSet> hardware_cores(const Topology& topology, const CpuSet& cpus);

// The devices that a process can open. Where those are unknown, as without root, its job's.
std::optional<Grants> devices_in_reach(const Audit& audit, const AuditedJob& job,
                                       const RunningProcess& process);
// Nothing for a process without devices.
std::optional<Nearness> nearness_of_process(const Audit& audit, const Locality& locality,
                                            const AuditedJob& job, const RunningProcess& process);

// judge.cpp and notes.cpp

Findings judge(const Audit& audit);
std::vector<Note> take_notes(const Audit& audit);

}  // namespace pinfold
