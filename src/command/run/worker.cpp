#include "command/run/worker.h"

#include <unistd.h>

#include <array>

#include "command/process/processes.h"
#include "system/affinity.h"

namespace pinfold {
namespace {

struct RankVariables {
  LauncherKind launcher;
  const char* rank;
  const char* count;
};

// From the innermost launcher outward, since mpirun may start torchrun, and srun either of them.
constexpr std::array<RankVariables, 4> kRankVariables{{
    {LauncherKind::torch, "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {LauncherKind::torch, "LOCAL_RANK", "LOCAL_SIZE"},  // DeepSpeed
    {LauncherKind::mpirun, "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {LauncherKind::mpirun, "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
}};

constexpr const char* kSlurmRank = "SLURM_LOCALID";
constexpr const char* kSlurmCounts = "SLURM_STEP_TASKS_PER_NODE";

unsigned number_in(const Environment& environment, const char* name) {
  const std::string text = environment.get(name);
  const auto value = to_number<unsigned>(text);
  if (!value || *value > kLargestId) throw Error("{} is '{}', and not a number of tasks", name, text);
  return *value;
}

// "4(x2),3" is for three nodes. A batch script has no such list, and is the one task of its step.
unsigned srun_tasks_here(const Environment& environment) {
  if (!environment.has(kSlurmCounts)) return 1;
  const std::string counts = environment.get(kSlurmCounts);
  unsigned nodes_before = number_in(environment, "SLURM_NODEID");
  for (const std::string_view group : split(counts, ",")) {
    const std::vector<std::string_view> parts = split(group, "(x)");
    if (parts.empty()) break;
    const auto tasks = to_number<unsigned>(parts.front());
    const auto nodes = parts.size() == 1 ? 1U : to_number<unsigned>(parts.back());
    if (!tasks || !nodes || *tasks > kLargestId) break;
    if (nodes_before < *nodes) return *tasks;
    nodes_before -= *nodes;
  }
  throw Error("{} is '{}', and not a number of tasks", kSlurmCounts, counts);
}

std::vector<Worker> workers_by_each_launcher(const Environment& environment) {
  std::vector<Worker> all;
  for (const RankVariables& names : kRankVariables) {
    if (!environment.has(names.rank) || !environment.has(names.count)) continue;
    all.push_back({names.launcher, names.rank, number_in(environment, names.rank),
                   number_in(environment, names.count)});
  }
  if (environment.has(kSlurmRank)) {
    all.push_back(
        {LauncherKind::srun, kSlurmRank, number_in(environment, kSlurmRank), srun_tasks_here(environment)});
  }
  return all;
}

}  // namespace

Worker find_worker(const Environment& environment) {
  const std::vector<Worker> all = workers_by_each_launcher(environment);
  if (all.empty()) {
    throw Error("no launcher has given a local rank, as torchrun, accelerate, mpirun and srun do");
  }
  Worker worker = all.front();
  // Job scripts often copy the rank of srun or mpirun into PyTorch's variables.
  const bool may_be_a_copy =
      worker.launcher == LauncherKind::torch && !environment.has("TORCHELASTIC_RUN_ID");
  for (const Worker& outer : all) {
    if (may_be_a_copy && outer.rank == worker.rank && outer.count == worker.count) worker = outer;
    if (worker.launcher != LauncherKind::torch) break;
  }
  if (worker.rank >= worker.count) {
    throw Error("{} is {}, but the node has {} worker(s)", worker.rank_variable, worker.rank, worker.count);
  }
  return worker;
}

// The launcher is the nearest ancestor that did not start with this worker's rank. Those between are
// wrappers. slurmstepd has other CPUs than its tasks, so under srun the step's cpuset takes its place.
Launcher find_launcher(const Worker& worker) {
  pid_t ancestor = worker.launcher == LauncherKind::srun ? 0 : getppid();
  while (ancestor > 0) {
    const auto process = read_process(ancestor);
    auto environment = first_environment_of(ancestor);
    if (!process || !environment) break;
    if (!environment->has(worker.rank_variable)) return {CpuSet::parse(process->affinity), environment};
    ancestor = process->parent;
  }
  return {to_cpus(widest_own_affinity()), std::nullopt};
}

}  // namespace pinfold
