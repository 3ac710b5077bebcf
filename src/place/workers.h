// The rule for workers, which Slurm never sees: each runs on cores beside its GPUs. The follower, `pinfold
// run` and `audit` all go by it.
#pragma once

#include "model/node.h"
#include "place/ranks.h"

namespace pinfold {

// What a process's variables say of it.
struct ProcessView {
  std::optional<Worker> worker;
  std::vector<Gres> gpus;          // those that it sees, in its own order
  std::size_t launchers_gpus = 0;  // how many its launcher sees

  // Whether someone has dealt out the launcher's GPUs already, so that the rank no longer picks one.
  bool has_own_gpus() const;
};

// `open` are the devices that the process may open. Throws Error where its variables are unclear.
ProcessView view_of(std::span<const GresDevice> devices, const Grants& open, const LookUpVariable& look_up,
                    const ProcessView& parent);

// Whether a process has neither a rank nor GPUs other than its parent's.
inline bool only_follows(const ProcessView& view, const ProcessView& parent) {
  return view.gpus == parent.gpus && (!view.worker || view.worker == parent.worker);
}

// The processes that divide some GPUs, and the cores that go with those. It may be a single one.
struct Team {
  std::vector<Grants> gpus;  // of each member
  std::size_t own = 0;       // which of them the process is
  Grants all_gpus;           // those that they see
};

// Nothing for a process that is to be left alone: a lone one that sees all of its task's GPUs, or any that
// sees others.
std::optional<Team> team_of(std::span<const GresDevice> devices, const Grants& tasks_gpus,
                            const ProcessView& view);

// The CPUs of each member, out of those of the task.
std::vector<CpuSet> cpus_of_team(const Node& node, const CpuSet& tasks_cpus, const Grants& tasks_gpus,
                                 const Team& team);

// A mask for each worker, beside its GPUs. A fair share is `cpus` divided by the number of workers, or by
// `gpus` if that is larger.
std::vector<CpuSet> divide_cores(const Node& node, const CpuSet& cpus,
                                 std::span<const Grants> gpus_of_workers, std::size_t gpus);

}  // namespace pinfold
