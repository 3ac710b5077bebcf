// `pinfold audit`: what runs on this node beside what Slurm gave it, and what follows from the two.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "command/jobs/outsiders.h"
#include "command/jobs/running.h"
#include "command/slurmctld/allocation.h"
#include "command/target/target_node.h"
#include "coremap/core_map.h"
#include "model/locality.h"

namespace pinfold {

struct AuditedJob {
  RunningJob running;
  std::optional<Allocation> allocation{};
  std::string user{};    // the name; empty where unknown
  std::string answer{};  // slurmctld's
  // Under choose-cores, the real core for each that slurmctld gave it. Empty without, and absent where
  // unknown.
  std::optional<CorePairs> pairs = CorePairs();

  // 12_3 for a task of an array, 12+1 for a part of a heterogeneous job, and otherwise empty.
  std::string alias() const { return value_after(answer, "alias=", ' ').value_or(""); }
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
  bool slurmctld_answered = true;
  GpusInUse gpus_in_use{};  // by slurmctld's record of the node, also for jobs with no process here

  Locality locality{machine, devices};
};

// A finding is a fault of the node's. A note may explain a slow job, and never changes the exit status.
struct Note {
  Code code;
  std::optional<std::uint32_t> job;
  std::string text;
};

struct Conclusions {
  Findings findings;
  std::vector<Note> notes;
};

// A process that a task has started, with a rank or GPUs of its own.
struct JudgedWorker {
  pid_t pid;
  std::optional<unsigned> rank;
  CpuSet cpus;
  Grants gpus;
  Proximity proximity;
};

struct JudgedTask {
  const RunningProcess* process;
  Grants own_devices;                  // those that it is meant to use
  std::optional<Proximity> proximity;  // absent for a task without devices
  std::vector<JudgedWorker> workers{};
};

// What a job has of the node. What is unknown is empty.
struct Holding {
  std::uint32_t job;
  std::string user;
  CoreSet cores;  // the real ones
  std::vector<std::string> device_files;
};

// gather.cpp

// For the jobs that have processes on this live node.
std::vector<Holding> find_holdings(const TargetNode& target);

// What runs on a timer asks slurmctld only about new jobs, and leaves out what only the notes and the steps'
// rows need.
enum class Depth { full, routine };
Audit audit_this_node(const TargetNode& target, Depth depth);

using AskAboutJobs = std::function<JobAnswers(std::span<const std::uint32_t> jobs)>;
// With a spool, it asks only about jobs whose answers are not noted there.
void add_answers(std::vector<AuditedJob>& jobs, const AskAboutJobs& ask, const Spool* spool);

// shares.cpp. Here and below there is no I/O, and an answer is absent where it is unknown.

std::optional<CoreSet> allocated_real_cores(const AuditedJob& job);
std::optional<CpuSet> allocated_cpus(const Audit& audit, const AuditedJob& job);
std::optional<Grants> allocated_devices(const Audit& audit, const AuditedJob& job);
std::optional<unsigned> allocated_gpu_count(const AuditedJob& job);
// Those that are allocated. Where Slurm tells only how many GPUs, those that the job can open, if they are as
// many.
std::optional<Grants> held_devices(const Audit& audit, const AuditedJob& job);

std::vector<std::string> paths_of(const Audit& audit, const Grants& grants);

// The widest that any of the processes has.
Enforced widest_fence(std::span<const RunningStep> steps);
inline Enforced widest_fence(const RunningStep& step) { return widest_fence({&step, 1}); }
std::vector<ThreadGroup> threads_by_affinity(const RunningStep& step);
// How many of the hardware's cores have any of these CPUs.
unsigned count_cores(const Topology& topology, const CpuSet& cpus);

// nearness.cpp

std::vector<JudgedTask> judge_running_tasks(const Audit& audit, const AuditedJob& job,
                                            const RunningStep& step);

// judge.cpp, notes.cpp and report.cpp

Conclusions judge(const Audit& audit);
void take_notes(const Audit& audit, const AuditedJob& job, std::vector<Note>& notes);

// As docs/audit.md describes it. `wanted` is empty for all jobs, or names one as Slurm does: 12, 12_3 or
// 12+1. Throws Error where that is not here.
Json audit_report(const Audit& audit, const std::string& wanted);

}  // namespace pinfold
