#include "place/core_choice.h"

#include <algorithm>
#include <climits>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "model/locality.h"

namespace pinfold {
namespace {

// The free cores of one cell. A cell that spans sockets of the node line gives a group for each.
struct CoreGroup {
  CellKey cell;
  unsigned socket = 0;  // of the node line, by which slurmctld counts
  Cpu any_cpu{};
  std::vector<Core> cores{};
};

struct GpuView {
  bool idle = true;
  CoreSet configured;                // Cores=
  std::vector<Nearness> nearness{};  // of each group
};

// The groups of one cache or NUMA node, and how many GPUs of other jobs, or idle ones, still need a core
// there.
struct GpuZone {
  std::vector<std::size_t> groups;
  int waiting_gpus = 0;
};

// How many cores the job must leave free in each zone, for the GPUs that wait there.
struct CoreReserve {
  int for_each_gpu = 0;
  int at_most = INT_MAX;
};

// From the largest reserve to none. The ample one is for a job that is too wide for its GPUs' NUMA nodes
// anyway: it loses little by leaving more, and the next job may then fit.
constexpr CoreReserve kAmpleReserve{4};
constexpr CoreReserve kFullReserve{1};
constexpr CoreReserve kLastReserve{1, 1};
constexpr CoreReserve kNoReserve{0};

// A NUMA node or a group, as a source of cores.
struct CoreSupply {
  int usable = 0;  // what the job may take now
  int free = 0;
  int demand = 0;  // of other GPUs
  bool on_jobs_package = false;
  bool is_jobs_cache = false;

  // Lower is better. The order is: cores that no other GPU needs, a cache that the job has already, room for
  // all `count` cores, the job's socket, the most cores left for other GPUs, and the tightest fit.
  auto rank(int count) const {
    const bool fits = usable >= count;
    const double scarcity = demand / (free - std::min(count, usable) + 1.0);
    return std::tuple(demand > 0, !is_jobs_cache, !fits, !on_jobs_package, scarcity, fits ? free : -usable);
  }
};

// A busy GPU will want its cores again, but an idle one may want them now.
constexpr int kBusyGpuDemand = 1;
constexpr int kIdleGpuDemand = 3;

class CoreChooser {
 public:
  CoreChooser(const Machine& machine, std::span<const GresDevice> devices, const CoreDemand& demand)
      : machine_(machine), demand_(demand) {
    add_groups();
    add_gpus(devices);
    add_quotas();
  }

  // Each stage accepts farther cores than the one before, and takes nothing once the job has enough.
  CorePairs choose() {
    give_each_gpu_a_core();
    take_from_the_gpus_sockets();
    take_from_anywhere();
    if (progress_.wanted > 0) return {};
    return pair_up();
  }

 private:
  struct Progress {
    int wanted = 0;
    std::vector<int> quotas;  // of those, how many must be on each socket
    int unbound = 0;          // and how many may be anywhere
    std::vector<int> free;    // in each group
    std::vector<bool> used;   // whether the job has a core in the group
  };

  unsigned socket_of(Core core) const { return number(core) / machine_.geometry().cores_per_socket; }

  void add_groups() {
    std::map<std::pair<unsigned, CellKey>, std::size_t> indexes;
    for (const Core core : (demand_.free | demand_.held) & machine_.all_cores()) {
      const Cpu cpu = machine_.cpus_of(core).front();
      const CoreGroup group{machine_.topology().cell_of(cpu), socket_of(core), cpu};
      const std::size_t at = indexes.try_emplace({group.socket, group.cell}, groups_.size()).first->second;
      if (at == groups_.size()) groups_.push_back(group);
      progress_.used.resize(groups_.size());
      if (demand_.held.has(core)) {
        progress_.used[at] = true;
      } else {
        groups_[at].cores.push_back(core);
      }
    }
    for (const CoreGroup& group : groups_) progress_.free.push_back(static_cast<int>(group.cores.size()));
  }

  void add_gpus(std::span<const GresDevice> devices) {
    for (const Gres& gres : all_gpus(devices)) {
      const Reach reach = reach_from(machine_.topology(), cpus_beside(machine_, gres.device(devices)));
      if (!reach.known()) continue;
      GpuView gpu{.configured = gres.device(devices).cores};
      for (const CoreGroup& group : groups_)
        gpu.nearness.push_back(
            reach.nearest_level([&](const CpuSet& cpus) { return cpus.has(group.any_cpu); }));
      if (gres.granted(demand_.grants)) {
        own_gpus_.push_back(std::move(gpu));
        continue;
      }
      // A busy GPU counts as waiting if its job has no core beside it, since that job will free none there
      // for the GPU's next job.
      bool waits = true;
      for (const JobCores& job : demand_.neighbours) {
        if (!gres.granted(job.grants)) continue;
        gpu.idle = false;
        waits = waits && !machine_.cpus_of(real_cores(job.pairs)).meets(reach.numa_node);
      }
      if (waits) add_to_zones(gpu);
      other_gpus_.push_back(std::move(gpu));
    }
  }

  void add_to_zones(const GpuView& gpu) {
    std::vector<std::size_t> inner;
    for (const Nearness limit : {Nearness::cache, Nearness::numa_node}) {
      std::vector<std::size_t> groups;
      for (std::size_t at = 0; at < groups_.size(); ++at) {
        if (gpu.nearness[at] <= limit) groups.push_back(at);
      }
      if (groups == inner) continue;
      auto zone = std::ranges::find(zones_, groups, &GpuZone::groups);
      if (zone == zones_.end()) zone = zones_.insert(zone, {groups});
      ++zone->waiting_gpus;
      inner = std::move(groups);
    }
  }

  // Slurm picks a step's GPUs by the sockets of its abstract cores. If the job's GPUs differ in Cores= and it
  // has cores in each, this returns those cores, which should stay on their sockets so that Slurm's pick
  // stays right.
  CoreSet cores_that_slurm_pairs() const {
    CoreSet paired;
    bool several = false;
    for (const GpuView& gpu : own_gpus_) {
      if (!gpu.configured.meets(demand_.abstract)) return {};
      several = several || gpu.configured != own_gpus_.front().configured;
      paired |= gpu.configured & demand_.abstract;
    }
    return several ? paired : CoreSet();
  }

  // Sets how many cores must be on each socket. A quota is never more than the socket's free cores, since
  // jobs that were moved there may have taken some.
  void add_quotas() {
    std::vector<int> free(machine_.geometry().sockets);
    for (std::size_t at = 0; at < groups_.size(); ++at) free[groups_[at].socket] += progress_.free[at];
    progress_.quotas.resize(free.size());
    progress_.wanted = progress_.unbound = static_cast<int>(demand_.abstract.size());
    for (const Core core : demand_.crosses_sockets ? cores_that_slurm_pairs() : demand_.abstract) {
      const unsigned socket = socket_of(core);
      if (socket >= free.size() || progress_.quotas[socket] == free[socket]) continue;
      ++progress_.quotas[socket];
      --progress_.unbound;
    }
  }

  // How many cores of each group the job may take, if it takes from that group alone.
  std::vector<int> usable(const CoreReserve& reserve) const {
    std::vector<int> counts = progress_.free;
    for (std::size_t at = 0; at < counts.size(); ++at) {
      counts[at] = std::min(counts[at], progress_.quotas[groups_[at].socket] + progress_.unbound);
    }
    for (const GpuZone& zone : zones_) {
      int spare = -std::min(zone.waiting_gpus * reserve.for_each_gpu, reserve.at_most);
      for (const std::size_t at : zone.groups) spare += progress_.free[at];
      for (const std::size_t at : zone.groups) counts[at] = std::clamp(spare, 0, counts[at]);
    }
    return counts;
  }

  // Sets all counts to 0 except those of the best NUMA node or, with Nearness::cache, that of the best group.
  void keep_best(Nearness level, int count, std::vector<int>& counts) const {
    const auto part_of = [&](std::size_t at) {
      return level == Nearness::cache ? at : groups_[at].cell.numa_node;
    };
    std::vector<bool> packages(machine_.topology().packages.size() + 1);
    for (std::size_t at = 0; at < groups_.size(); ++at) {
      if (progress_.used[at]) packages[groups_[at].cell.package] = true;
    }
    std::vector<CoreSupply> parts(std::max(groups_.size(), machine_.topology().numa_nodes.size() + 1));
    for (std::size_t at = 0; at < groups_.size(); ++at) {
      CoreSupply& part = parts[part_of(at)];
      const bool is_first_of_part = at == 0 || part_of(at - 1) != part_of(at);
      part.usable += counts[at];
      part.free += progress_.free[at];
      part.on_jobs_package = packages[groups_[at].cell.package];
      part.is_jobs_cache = level == Nearness::cache && progress_.used[at];
      for (const GpuView& gpu : other_gpus_) {
        if (is_first_of_part && gpu.nearness[at] <= level)
          part.demand += gpu.idle ? kIdleGpuDemand : kBusyGpuDemand;
      }
    }
    std::optional<std::size_t> best;
    for (std::size_t at = 0; at < parts.size(); ++at) {
      if (parts[at].usable > 0 && (!best || parts[at].rank(count) < parts[*best].rank(count))) best = at;
    }
    for (std::size_t at = 0; at < counts.size(); ++at) {
      if (part_of(at) != best) counts[at] = 0;
    }
  }

  // Takes up to `count` cores within `limit` of the GPU, or anywhere if `gpu` is null. It prefers a place
  // that also has room for the `later` cores that the job will take next.
  void take(int count, const CoreReserve& reserve, const GpuView* gpu, Nearness limit, int later = 0) {
    while (count > 0) {
      std::vector<int> counts = usable(reserve);
      for (std::size_t at = 0; gpu != nullptr && at < counts.size(); ++at) {
        if (gpu->nearness[at] > limit) counts[at] = 0;
      }
      if (std::ranges::none_of(counts, [](int each) { return each > 0; })) return;
      keep_best(Nearness::numa_node, count + later, counts);
      keep_best(Nearness::cache, count + later, counts);
      const auto best = static_cast<std::size_t>(std::ranges::max_element(counts) - counts.begin());
      const int taken = std::min(count, counts[best]);
      int& quota = progress_.quotas[groups_[best].socket];
      progress_.unbound -= std::max(0, taken - quota);
      quota = std::max(0, quota - taken);
      progress_.free[best] -= taken;
      progress_.used[best] = true;
      progress_.wanted -= taken;
      count -= taken;
    }
  }

  bool has_core_within(const GpuView& gpu, Nearness limit) const {
    for (std::size_t at = 0; at < groups_.size(); ++at) {
      if (progress_.used[at] && gpu.nearness[at] <= limit) return true;
    }
    return false;
  }

  // A GPU's first core may be one that was kept for an idle GPU.
  void give_each_gpu_a_core() {
    const int rest_of_share = (progress_.wanted - 1) / std::max(1, static_cast<int>(own_gpus_.size()));
    for (const Nearness goal : {Nearness::numa_node, Nearness::socket}) {
      for (const GpuView& gpu : own_gpus_) {
        for (const CoreReserve& reserve : {kFullReserve, kNoReserve}) {
          for (const Nearness limit : {Nearness::cache, goal}) {
            if (progress_.wanted > 0 && !has_core_within(gpu, goal))
              take(1, reserve, &gpu, limit, rest_of_share);
          }
        }
      }
    }
  }

  // Takes the nearest cores first. At each level the GPUs take equal shares, in rounds, until a round gets
  // nothing.
  void take_near_gpus(const CoreReserve& reserve, Nearness farthest) {
    for (const Nearness limit : kLocalLevels) {
      for (int before = 0; limit <= farthest && before != progress_.wanted;) {
        before = progress_.wanted;
        int gpus_left = static_cast<int>(own_gpus_.size());
        for (const GpuView& gpu : own_gpus_) {
          take((progress_.wanted + gpus_left - 1) / gpus_left, reserve, &gpu, limit);
          --gpus_left;
        }
      }
    }
  }

  // A job that turns out not to fit its GPUs' NUMA nodes starts again, and leaves more for other GPUs.
  void take_from_the_gpus_sockets() {
    const Progress before = progress_;
    take_near_gpus(kFullReserve, Nearness::numa_node);
    if (progress_.wanted == 0) return;
    progress_ = before;
    take_near_gpus(kAmpleReserve, Nearness::socket);
    take_near_gpus(kFullReserve, Nearness::socket);
  }

  // The cores that were kept for idle GPUs are taken last.
  void take_from_anywhere() {
    if (demand_.crosses_sockets) {
      for (int& quota : progress_.quotas) progress_.unbound += std::exchange(quota, 0);
    }
    for (const CoreReserve& reserve : {kFullReserve, kLastReserve, kNoReserve}) {
      take_near_gpus(reserve, Nearness::socket);
      take(progress_.wanted, reserve, nullptr, Nearness::remote);
    }
  }

  // Slurm gives a step the job's first free GPU and its first free cores. So the first GPU's share of the
  // cores comes first, and equal steps that run side by side each meet their GPU.
  std::vector<Core> in_gpu_order() const {
    std::map<Core, std::size_t> undealt;  // each with its group
    for (std::size_t at = 0; at < groups_.size(); ++at) {
      const std::span<const Core> cores = groups_[at].cores;
      for (const Core core : cores.first(cores.size() - progress_.free[at])) undealt.emplace(core, at);
    }
    const std::size_t share = undealt.size() / std::max<std::size_t>(1, own_gpus_.size());
    std::vector<CoreSet> shares(own_gpus_.size());
    for (const Nearness limit : {Nearness::cache, Nearness::numa_node, Nearness::socket, Nearness::remote}) {
      for (std::size_t gpu = 0; gpu < own_gpus_.size(); ++gpu) {
        std::erase_if(undealt, [&](const auto& entry) {
          const auto& [core, group] = entry;
          if (shares[gpu].size() == share || own_gpus_[gpu].nearness[group] > limit) return false;
          shares[gpu].add(core);
          return true;
        });
      }
    }
    std::vector<Core> ordered;
    for (const CoreSet& cores : shares) {
      for (const Core core : cores) ordered.push_back(core);
    }
    for (const auto& [core, group] : undealt) ordered.push_back(core);
    return ordered;
  }

  // Pairs each abstract core with a chosen core of its own socket, as far as there are any, and the rest in
  // order.
  CorePairs pair_up() const {
    std::vector<Core> chosen = in_gpu_order();
    CorePairs pairs = identity_pairs(demand_.abstract);
    std::vector<CorePair*> unmatched;
    for (CorePair& pair : pairs) {
      const auto real =
          std::ranges::find(chosen, socket_of(pair.abstract), [&](Core each) { return socket_of(each); });
      if (real == chosen.end()) {
        unmatched.push_back(&pair);
      } else {
        pair.real = *real;
        chosen.erase(real);
      }
    }
    for (std::size_t at = 0; at < unmatched.size(); ++at) unmatched[at]->real = chosen[at];
    return pairs;
  }

  const Machine& machine_;
  const CoreDemand& demand_;
  std::vector<CoreGroup> groups_;
  std::vector<GpuView> own_gpus_;
  std::vector<GpuView> other_gpus_;
  std::vector<GpuZone> zones_;
  Progress progress_;
};

}  // namespace

CorePairs choose_cores(const Machine& machine, std::span<const GresDevice> devices,
                       const CoreDemand& demand) {
  return CoreChooser(machine, devices, demand).choose();
}

CoreProposer core_proposer(const Machine& machine, std::span<const GresDevice> devices,
                           const Grants& grants) {
  return [&machine, devices, &grants](const CoreLedger& ledger, const CoreSet& loose, const CoreSet& held,
                                      const CoreSet& free) {
    const bool crosses_sockets = ledger.in_effect == CoreChoice::node;
    return choose_cores(machine, devices, {loose, held, free, grants, ledger.jobs, crosses_sockets});
  };
}

}  // namespace pinfold
