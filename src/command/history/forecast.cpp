#include "command/history/forecast.h"

#include "place/core_choice.h"

namespace pinfold {

NodeReplay::NodeReplay(const NodeHardware& hardware)
    : hardware_(hardware), locality_(hardware.machine, hardware.gpus), gpus_(group_gres(hardware.gpus)) {
  for (const Gres& gpu : gpus_) {
    Grants alone(hardware.gpus.size());
    gpu.grant(alone);
    numa_nodes_.push_back(locality_.reach(alone).numa_node);
  }
  for (std::size_t at = 0; at < kCoreChoices.size(); ++at)
    ledgers_.at(at) = {{kCoreChoices.at(at), kCoreChoices.at(at), "", hardware.unreserved}};
}

CorePlacement NodeReplay::judge(CoreSet cores, const Grants& grants) const {
  const CpuSet cpus = hardware_.machine.cpus_of(cores);
  const Proximity proximity = locality_.judge(grants, cpus).value_or(Proximity());
  CorePlacement placement{std::move(cores), true, proximity.nearness <= Nearness::numa_node,
                          proximity.local()};
  for (std::size_t at = 0; at < gpus_.size(); ++at) {
    if (gpus_[at].granted(grants) && !numa_nodes_[at].meets(cpus)) placement.core_on_each_numa_node = false;
  }
  return placement;
}

std::optional<JobForecast> NodeReplay::start(const JobRun& run) {
  for (auto at = std::ssize(ends_); at-- > 0;) {
    if (ends_[at] > run.start) continue;
    ends_.erase(ends_.begin() + at);
    for (CoreLedger& ledger : ledgers_) ledger.jobs.erase(ledger.jobs.begin() + at);
  }

  const StepRecord& record = run.main();
  const CoreSet& unreserved = hardware_.unreserved;
  CoreRequest request{record.job,
                      set_in<Core>(record.cores),
                      Grants(hardware_.gpus.size()),
                      "",
                      false,
                      unreserved,
                      unreserved,
                      unreserved};
  const IdSet<unsigned> gpus = run.gpus();
  const bool fits = request.cores.within(hardware_.machine.all_cores()) && gpus.extent() <= gpus_.size();
  if (request.cores.empty() || !fits) return std::nullopt;
  for (const unsigned gpu : gpus) gpus_[gpu].grant(request.grants);

  JobForecast forecast{judge(set_in<Core>(record.real_cores), request.grants), {}};
  const CoreProposer propose = core_proposer(hardware_.machine, hardware_.gpus, request.grants);
  for (std::size_t at = 0; at < ledgers_.size(); ++at) {
    CoreLedger& ledger = ledgers_.at(at);
    std::optional<CorePairs> pairs;
    if (ledger.in_effect != CoreChoice::off) pairs = pick_cores(ledger, request, propose);
    ledger.jobs.push_back({record.job, pairs.value_or(identity_pairs(request.cores)), request.grants});
    forecast.under.at(at) = judge(real_cores(ledger.jobs.back().pairs), request.grants);
  }
  ends_.push_back(run.end);
  return forecast;
}

}  // namespace pinfold
