#include "place/workers.h"

#include <algorithm>

#include "place/gpu_shares.h"
#include "place/visible_gpus.h"

namespace pinfold {
namespace {

bool indexes_gpus_by_rank(const Worker& worker) {
  return worker.launcher == LauncherKind::torch || worker.launcher == LauncherKind::lightning;
}

Grants grants_of(std::span<const Gres> gpus, std::size_t files) {
  Grants grants(files);
  for (const Gres& gpu : gpus) gpu.grant(grants);
  return grants;
}

std::vector<Grants> gpus_of_workers(const Worker& worker, std::span<const Gres> gpus, std::size_t files) {
  const std::size_t count = worker.count.value_or(std::max<std::size_t>(gpus.size(), worker.rank + 1));
  if (!indexes_gpus_by_rank(worker) || gpus.empty()) return shares_by_rank(Grants(files), gpus, count);
  std::vector<Grants> of_each;
  of_each.reserve(count);
  for (std::size_t rank = 0; rank < count; ++rank)
    of_each.push_back(grants_of(gpus.subspan(rank % gpus.size(), 1), files));
  return of_each;
}

// Each of the task's GPUs has a fixed share of its CPUs, so processes that know nothing of each other stay
// apart.
CpuSet share_of_gpus(const Node& node, const CpuSet& cpus, std::span<const Gres> all, const Grants& wanted) {
  if (std::ranges::all_of(all, [&](const Gres& gpu) { return gpu.granted(wanted); })) return cpus;
  const std::vector<CpuSet> shares =
      divide_cores(node, cpus, shares_by_rank(Grants(wanted.size()), all, all.size()), all.size());
  CpuSet share;
  for (std::size_t at = 0; at < all.size(); ++at) {
    if (all[at].granted(wanted)) share |= shares[at];
  }
  return share.empty() ? cpus : share;
}

}  // namespace

// DeepSpeed narrows the list for all of its workers together, and they still pick from it by rank.
bool ProcessView::has_own_gpus() const {
  if (!worker || gpus.empty() || gpus.size() >= launchers_gpus) return false;
  if (gpus.size() == 1) return true;
  const std::size_t count = worker->count.value_or(0);
  return indexes_gpus_by_rank(*worker) ? gpus.size() < count : gpus.size() * count <= launchers_gpus;
}

ProcessView view_of(std::span<const GresDevice> devices, const Grants& open, const LookUpVariable& look_up,
                    const ProcessView& parent) {
  ProcessView view{find_worker(look_up), visible_gpus(devices, open, look_up), parent.gpus.size()};
  // Each of srun's tasks has been placed as a whole.
  if (view.worker && view.worker->launcher == LauncherKind::srun) view.worker.reset();
  const bool parent_is_a_wrapper = view.worker && view.worker == parent.worker;
  if (parent_is_a_wrapper) view.launchers_gpus = parent.launchers_gpus;
  return view;
}

std::optional<Team> team_of(std::span<const GresDevice> devices, const Grants& tasks_gpus,
                            const ProcessView& view) {
  if (!std::ranges::all_of(view.gpus, [&](const Gres& gpu) { return gpu.granted(tasks_gpus); }))
    return std::nullopt;
  const Grants seen = grants_of(view.gpus, devices.size());
  const bool has_siblings = view.worker && view.worker->count != 1U;
  if (has_siblings && !view.has_own_gpus())
    return Team{gpus_of_workers(*view.worker, view.gpus, devices.size()), view.worker->rank, seen};
  if (view.gpus.empty() || view.gpus.size() == granted_gres(devices, tasks_gpus).size()) return std::nullopt;
  return Team{{seen}, 0, seen};
}

std::vector<CpuSet> cpus_of_team(const Node& node, const CpuSet& tasks_cpus, const Grants& tasks_gpus,
                                 const Team& team) {
  const CpuSet cpus =
      share_of_gpus(node, tasks_cpus, gpus_in_runtime_order(node.devices, tasks_gpus), team.all_gpus);
  if (team.gpus.size() == 1) return {cpus};
  return divide_cores(node, cpus, team.gpus, granted_gres(node.devices, team.all_gpus).size());
}

}  // namespace pinfold
