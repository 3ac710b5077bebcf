#include "place/ranks.h"

#include <cstring>

#include "base/ids.h"

namespace pinfold {
namespace {

constexpr const char* kTorchRank = "LOCAL_RANK";

struct RankVariables {
  LauncherKind launcher;
  const char* rank;
  const char* count;
};

// From the innermost launcher outward, since mpirun may start torchrun, and srun either of them.
constexpr std::array<RankVariables, 4> kRankVariables{{
    {LauncherKind::torch, kTorchRank, "LOCAL_WORLD_SIZE"},
    {LauncherKind::torch, kTorchRank, "LOCAL_SIZE"},  // DeepSpeed
    {LauncherKind::mpirun, "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {LauncherKind::mpirun, "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
}};

// Scripts write an empty value or -1 for "none".
std::optional<unsigned> number_in(const LookUpVariable& look_up, const char* name) {
  const char* text = look_up(name);
  if (text == nullptr || *text == '\0' || std::strcmp(text, "-1") == 0) return std::nullopt;
  const auto value = to_number<unsigned>(text);
  if (!value || *value > kLargestId) throw Error("{} is '{}', and not a number of tasks", name, text);
  return value;
}

// "4(x2),3" is for three nodes. A batch script has no such list, and is the one task of its step.
std::optional<unsigned> srun_tasks_here(const LookUpVariable& look_up) {
  const char* counts = look_up("SLURM_STEP_TASKS_PER_NODE");
  if (counts == nullptr) return 1;
  unsigned nodes_before = number_in(look_up, "SLURM_NODEID").value_or(0);
  for (const std::string_view group : split(counts, ",")) {
    const std::vector<std::string_view> parts = split(group, "(x)");
    if (parts.empty()) break;
    const auto tasks = to_number<unsigned>(parts.front());
    const auto nodes = parts.size() == 1 ? 1U : to_number<unsigned>(parts.back());
    if (!tasks || !nodes || *tasks > kLargestId) break;
    if (nodes_before < *nodes) return tasks;
    nodes_before -= *nodes;
  }
  return std::nullopt;
}

// Lightning sets LOCAL_RANK without a count, and only from rank 1 on. pyxis and many scripts set it too, but
// to srun's rank.
std::optional<Worker> lightning_worker(const LookUpVariable& look_up, std::optional<unsigned> sruns_rank) {
  const auto rank = number_in(look_up, kTorchRank);
  if (rank.value_or(0) == 0 || rank == sruns_rank) return std::nullopt;
  const auto everywhere = number_in(look_up, "WORLD_SIZE");
  const bool all_are_here = number_in(look_up, "SLURM_JOB_NUM_NODES") == 1U && everywhere > rank;
  return Worker{LauncherKind::lightning, *rank, all_are_here ? everywhere : std::nullopt};
}

std::vector<Worker> workers_by_each_launcher(const LookUpVariable& look_up) {
  std::vector<Worker> all;
  for (const RankVariables& names : kRankVariables) {
    const auto rank = number_in(look_up, names.rank);
    const auto count = number_in(look_up, names.count);
    if (!rank || !count) continue;
    if (rank >= count) throw Error("{} is {}, but the node has {} worker(s)", names.rank, *rank, *count);
    all.push_back({names.launcher, *rank, count});
  }
  const auto sruns_rank = number_in(look_up, "SLURM_LOCALID");
  if (const auto lightning = lightning_worker(look_up, sruns_rank); lightning && all.empty())
    all.push_back(*lightning);
  if (const auto tasks = srun_tasks_here(look_up); sruns_rank && sruns_rank < tasks)
    all.push_back({LauncherKind::srun, *sruns_rank, tasks});
  return all;
}

}  // namespace

std::optional<Worker> find_worker(const LookUpVariable& look_up) {
  const std::vector<Worker> all = workers_by_each_launcher(look_up);
  if (all.empty()) return std::nullopt;
  const Worker& innermost = all.front();
  if (innermost.launcher != LauncherKind::torch || look_up("TORCHELASTIC_RUN_ID") != nullptr)
    return innermost;
  // Job scripts often copy the rank of srun or mpirun into PyTorch's variables.
  for (const Worker& outer : all) {
    const bool is_the_original = outer.rank == innermost.rank && outer.count == innermost.count;
    if (outer.launcher != LauncherKind::torch && is_the_original) return outer;
  }
  return innermost;
}

bool names_a_launcher(const char* const* command) {
  for (; command != nullptr && *command != nullptr; ++command) {
    for (const char* launcher :
         {"torchrun", "torch.distributed", "accelerate", "deepspeed", "mpirun", "mpiexec"}) {
      if (std::strstr(*command, launcher) != nullptr) return true;
    }
  }
  return false;
}

}  // namespace pinfold
