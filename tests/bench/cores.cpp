// What a job's first step spends on its cores, on a node of 384 cores and 8 GPUs that runs 256 jobs. Their
// cgroups are a made-up tree of files, with the real records, which need root.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include "../unit/core_traces.h"
#include "../unit/scratch_tree.h"
#include "place/core_choice.h"
#include "plugin/cores/node_store.h"

namespace pinfold {
namespace {

constexpr pinfold_host kHost = [] {
  pinfold_host host{};
  host.log = [](pinfold_severity, const char* text) { print_to(stderr, "{}\n", text); };
  return host;
}();

class FullNode {
 public:
  static constexpr unsigned kJobs = 256;

  explicit FullNode(unsigned steps_of_each_job) {
    NodeCoreStore slurmd(kHost, spool_, machine_, jobs_);
    publish_policy(slurmd, {CoreChoice::node, CoreChoice::node, "", machine_.all_cores()});
    for (unsigned job = 0; job < kJobs; ++job) {
      for (unsigned step = 0; step < steps_of_each_job; ++step) {
        add_step(job, step);
        const CorePairs pairs =
            hold(job, step, TraceMachine::run(job, 1), job < 4 ? std::optional(job) : std::nullopt);
        tree_.file(formatted("/scope/job_{}/cpuset.cpus", job), machine_.cpus_of(real_cores(pairs)).list());
        tree_.file(formatted("/scope/job_{}/step_{}/user/cgroup.events", job, step),
                   "populated 1\nfrozen 0\n");
      }
    }
    add_step(kJobs, 0);
  }

  CorePairs hold(unsigned job, unsigned step, const CoreSet& cores, std::optional<unsigned> gpu) const {
    const std::string group = formatted("{}/job_{}", jobs_.scopes.front(), job);
    const CoreSet all = machine_.all_cores();
    CoreRequest request{job, cores, Grants(devices_.size()), group, false, all, all, all};
    if (gpu) request.grants.at(*gpu) = true;
    NodeCoreStore store(kHost, spool_, machine_, jobs_,
                        {group, formatted("{}/step_{}", group, step), getpid()});
    return hold_cores(store, request, core_proposer(machine_, devices_, request.grants));
  }

 private:
  void add_step(unsigned job, unsigned step) const {
    tree_.file(formatted("/scope/job_{}/step_{}/cgroup.events", job, step), "populated 1\nfrozen 0\n");
    tree_.file(formatted("/scope/job_{}/step_{}/user/cgroup.events", job, step), "populated 0\nfrozen 0\n");
  }

  const TraceMachine shape_{384, 192, 48, 8, {0, 1, 2, 3, 4, 5, 6, 7}};
  const Machine machine_ = shape_.machine();
  const std::vector<GresDevice> devices_ = shape_.devices(machine_);
  const ScratchTree tree_;
  const Spool spool_{tree_.root(), "n1"};
  const JobTree jobs_{"n1", tree_.root(), false, {tree_.root() + "/scope"}};
};

void choose_beside(const FullNode& node, benchmark::State& state) {
  const unsigned end = FullNode::kJobs + static_cast<unsigned>(state.range(0));
  const CoreSet cores = CoreSet::first(end) - CoreSet::first(FullNode::kJobs);
  for ([[maybe_unused]] auto round : state) {
    if (is_identity(node.hold(FullNode::kJobs, 0, cores, 4))) state.SkipWithError("nothing was chosen");
  }
}

void beside_jobs_of_one_step(benchmark::State& state) {
  static const FullNode node(1);
  choose_beside(node, state);
}
BENCHMARK(beside_jobs_of_one_step)->Arg(16)->Arg(120)->Unit(benchmark::kMicrosecond);

// As under PrologFlags=Contain.
void beside_jobs_of_two_steps(benchmark::State& state) {
  static const FullNode node(2);
  choose_beside(node, state);
}
BENCHMARK(beside_jobs_of_two_steps)->Arg(16)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace pinfold
