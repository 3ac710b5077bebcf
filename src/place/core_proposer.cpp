#include "place/core_proposer.h"

#include "place/core_choice.h"

namespace pinfold {

CoreProposer core_proposer(const Machine& machine, std::span<const GresDevice> devices,
                           const Grants& grants) {
  return [&machine, devices, &grants](const CoreLedger& ledger, const CoreSet& loose, const CoreSet& held,
                                      const CoreSet& free) {
    CoreDemand demand{loose, held, free, grants, {}, ledger.in_effect == CoreChoice::node};
    for (const JobCores& job : ledger.jobs) demand.neighbours.push_back({real_cores(job.pairs), job.grants});
    CorePairs pairs;
    auto abstract = loose.begin();
    for (const Core real : choose_cores(machine, devices, demand)) {
      pairs.push_back({*abstract, real});
      ++abstract;
    }
    return pairs;
  };
}

}  // namespace pinfold
