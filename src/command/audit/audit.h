// `pinfold audit`: compares what runs on this node with what Slurm allocated.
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
  std::string answer{};  // slurmctld's line about the job
  // Under choose-cores, the real core for each core that slurmctld gave the job. Empty if the job is not
  // moved, and absent if that is unknown.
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

  // With task/cgroup, only slurmd knows how AutoDetect numbered the GPUs. audit can then only count them.
  bool gpu_order_known = true;
  // Slurm numbered the cores by the CPUs that were online when slurmd started. If some are offline now,
  // `machine` may number them differently, and audit can only count cores too.
  bool core_order_known = true;
  bool processes_hidden = false;  // by /proc, from this user
  bool slurmctld_answered = true;
  GpusInUse gpus_in_use{};  // by slurmctld's record of the node, also for jobs with no process here

  Locality locality{machine, devices};
};

// A finding is a fault of the node. A note only explains why a job may be slow, and never changes the exit
// status.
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

// `routine` is for commands that run on a timer. It asks slurmctld only about new jobs, and skips what only
// the notes and the steps' rows need.
enum class Depth { full, routine };
Audit audit_this_node(const TargetNode& target, Depth depth);

using AskAboutJobs = std::function<JobAnswers(std::span<const std::uint32_t> jobs)>;
// Fills in each job's answer, allocation and user. Given a spool, it keeps the answers there and asks only
// about new jobs.
void add_answers(std::vector<AuditedJob>& jobs, const AskAboutJobs& ask, const Spool* spool);

// shares.cpp. Here and below there is no I/O, and an answer is absent where it is unknown.

std::optional<CoreSet> allocated_real_cores(const AuditedJob& job);
std::optional<CpuSet> allocated_cpus(const Audit& audit, const AuditedJob& job);
std::optional<Grants> allocated_devices(const Audit& audit, const AuditedJob& job);
std::optional<unsigned> allocated_gpu_count(const AuditedJob& job);
// The job's allocated devices. If Slurm gives only the number of GPUs, these are the devices that the job can
// open, provided that the number fits.
std::optional<Grants> held_devices(const Audit& audit, const AuditedJob& job);

std::vector<std::string> paths_of(const Audit& audit, const Grants& grants);

// The union of the fences of all the steps' processes.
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
