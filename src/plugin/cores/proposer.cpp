#include "plugin/cores/proposer.h"

#include "place/core_choice.h"
#include "plugin/host/host.h"

namespace pinfold {

CoreProposer core_proposer(const Machine& machine, std::span<const GresDevice> devices,
                           const CoreRequest& request, std::function<CpuSet()> usable) {
  return [&machine, devices, &request, usable = std::move(usable)](
             const CoreLedger& ledger, const CoreSet& loose, const CoreSet& free) {
    CorePairs pairs;
    guarded([&] {
      const CoreSet movable = ledger.movable - machine.cores_of(machine.topology().online - usable());
      if (movable.within(request.cores)) return;  // a whole node has nothing to gain
      CoreDemand demand{.abstract = loose & movable,
                        .held = real_cores(ledger.map.pairs(request.cores - (loose & movable))),
                        .free = free & movable,
                        .grants = request.grants,
                        .neighbours = {},
                        .crosses_sockets = ledger.in_effect == CoreChoice::node};
      for (const CoreClaim& job : ledger.jobs)
        demand.neighbours.push_back({real_cores(job.pairs), job.grants});
      auto abstract = demand.abstract.begin();
      for (const Core real : choose_cores(machine, devices, demand)) {
        pairs.push_back({*abstract, real});
        ++abstract;
      }
    });
    return pairs;
  };
}

}  // namespace pinfold
