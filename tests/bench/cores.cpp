// What a job's arrival costs on a node of 384 cores and 8 GPUs that runs 200 jobs.
#include <benchmark/benchmark.h>

#include "../unit/core_traces.h"
#include "plugin/cores/proposer.h"
#include "spool/core_file.h"

namespace pinfold {
namespace {

// The ledger goes through its text. The kernel's part is left out: it grows with the steps that run.
class MemoryStore final : public CoreStore {
 public:
  void record(const CoreClaim&) override {}
  CoreCensus census(bool) override { return running; }
  void remove_mark() override {}
  bool has_mark() override { return false; }
  void draft_mark() override {}
  void place_mark() override {}
  void locked(const std::function<void(bool)>& work) override { work(true); }
  std::optional<CoreLedger> load() override { return parse_ledger(text); }
  void save(const CoreLedger& ledger) override { saved = ledger_text(ledger); }
  std::chrono::seconds now() override { return {}; }
  void pause() override {}

  CoreCensus running;
  std::string text;
  std::string saved;
};

void choose_among_384_cores_and_200_jobs(benchmark::State& state) {
  const TraceMachine shape{384, 192, 48, 8, {0, 1, 2, 3, 4, 5, 6, 7}};
  const Machine machine = shape.machine();
  const std::vector<GresDevice> devices = shape.devices(machine);
  MemoryStore store;
  CoreKeeper keeper(store, shape.cores,
                    CorePolicy{CoreChoice::node, CoreChoice::node, "", machine.all_cores()});
  CoreRequest request;
  request.propose = core_proposer(machine, devices, request, [&] { return machine.topology().online; });
  for (unsigned job = 0; job < 200; ++job) {
    request.job_id = job;
    request.cores = TraceMachine::run(job, 1);
    request.grants.assign(devices.size(), false);
    if (job < 4) request.grants[job] = true;
    const CoreClaim claim{job, keeper.claim(request), request.grants,
                          formatted("/sys/fs/cgroup/system.slice/slurmstepd.scope/job_{}", job)};
    store.running.holders.push_back({claim, true});
    store.text = store.saved;
  }

  request.job_id = 200;
  request.cores = CoreSet::first(200 + static_cast<unsigned>(state.range(0))) - CoreSet::first(200);
  request.grants[4] = true;
  for ([[maybe_unused]] auto round : state) {
    if (is_identity(keeper.claim(request))) state.SkipWithError("nothing was chosen");
  }
}
BENCHMARK(choose_among_384_cores_and_200_jobs)->Arg(16)->Arg(180)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace pinfold
