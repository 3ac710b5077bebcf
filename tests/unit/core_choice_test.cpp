#include <gtest/gtest.h>
#include <cmath>

#include "core_traces.h"
#include "support.h"

namespace pinfold {
namespace {

// The real cores, in the order of the abstract ones, of a job beside others that have `busy_gpus` and
// `taken`.
std::string chosen_on(const char* name, std::string_view abstract, const std::vector<unsigned>& gpus,
                      bool crosses_sockets, std::string_view taken = "",
                      const std::vector<unsigned>& busy_gpus = {}) {
  const TraceMachine shape = machine_of_trace(name);
  const Machine machine = shape.machine();
  const auto grants_of = [&](const std::vector<unsigned>& some) {
    Grants grants(shape.gpu_numa_nodes.size());
    for (const unsigned gpu : some) grants.at(gpu) = true;
    return grants;
  };
  const std::vector<JobCores> others{{1, identity_pairs(cores(taken)), grants_of(busy_gpus)}};
  const CoreDemand demand{cores(abstract), {},     machine.all_cores() - cores(taken),
                          grants_of(gpus), others, crosses_sockets};
  return pairs_text(choose_cores(machine, shape.devices(machine), demand));
}

TEST(CoreChoice, GoesToTheCacheThenTheNumaNodeThenTheSocket) {
  EXPECT_EQ(chosen_on("ex235a", "0-5", {1}, false), "0-5>56");
  EXPECT_EQ(chosen_on("ex235a", "0-11", {1}, false), "0-3>48,4-11>56");
  EXPECT_EQ(chosen_on("dgx-a100", "0-7", {0}, true, "48-59", {1}), "0-3>0,4-7>60");
}

// GPUs 0 and 1 are on the NUMA node of cores 48-63, and GPUs 2 and 3 on that of cores 16-31.
TEST(CoreChoice, OrdersTheCoresOfASocketAsTheGpus) {
  EXPECT_EQ(chosen_on("dgx-a100", "0-7", {0, 2}, false), "0-3>48,4-7>16");
  EXPECT_EQ(chosen_on("dgx-a100", "0-11", {0, 1, 2}, false), "0-7>48,8-11>16");
  EXPECT_EQ(chosen_on("epyc", "0-7", {0, 1, 2, 3}, false), "0-1>48,2-3>32,4-5>16,6-7>0");
}

TEST(CoreChoice, TakesFewCaches) {
  EXPECT_EQ(chosen_on("dgx-a100", "0-3", {0}, false, "48,52-53"), "0-3>56");
  EXPECT_EQ(chosen_on("dgx-a100", "0-1", {0}, false, "48,52-53"), "0-1>54");
}

TEST(CoreChoice, KeepsEachSocketsCountUnlessItMayCross) {
  EXPECT_EQ(chosen_on("xeon.no-cores", "0-3", {7}, false), "0-3>0");
  EXPECT_EQ(chosen_on("xeon.no-cores", "0-3", {7}, true), "0-3>24");
  EXPECT_EQ(chosen_on("dgx-a100", "62-65", {4}, false), "62-63>0,64-65>112");
}

TEST(CoreChoice, LeavesACoreBesideEachIdleGpuWhileThereAreOthers) {
  EXPECT_EQ(chosen_on("epyc", "0-59", {}, false), "0-14>0,15-29>16,30-44>32,45-59>48");
  EXPECT_EQ(chosen_on("epyc", "0-63", {}, false), "0-63>0");
  EXPECT_EQ(chosen_on("dgx-a100", "0-15", {}, false), "0-15>0");
}

TEST(CoreChoice, ServesItsOwnGpuBeforeAnIdleOne) {
  EXPECT_EQ(chosen_on("dgx-a100", "0", {0}, false, "48-62"), "0>63");
}

// Abstract cores 0-5 lead Slurm to GPU 0, and 24-25 to GPU 4.
TEST(CoreChoice, KeepsSlurmsPairingOfStepsWithGpusTrue) {
  EXPECT_EQ(chosen_on("xeon", "0-5,24-25", {0, 4}, true), "0-5>0,24-25>24");
  EXPECT_EQ(chosen_on("xeon.no-cores", "0-5,24-25", {0, 4}, true), "0-3>0,4-5>26,24-25>24");
}

TEST(CoreChoice, ProposesNothingWithoutEnoughCores) {
  EXPECT_EQ(chosen_on("epyc", "0-3", {0}, true, "0-60"), "-");
}

TEST(CoreChoice, BeatsTheLowestFreeCoresOnDrawnTraces) {
  for (const char* name : {"dgx-a100", "ex235a", "genoa.no-cores", "grace", "xeon.no-cores"}) {
    const TraceMachine machine = machine_of_trace(name);
    const std::vector<TraceEvent> events = draw_trace(machine, 1, 200);
    const TraceFigures before = replay(machine, events, TraceChooser::slurmctld);
    const TraceFigures inside = replay(machine, events, TraceChooser::socket);
    const TraceFigures after = replay(machine, events, TraceChooser::node);
    EXPECT_GE(after.percent(after.core_on_each_numa_node), 95) << name;
    EXPECT_GE(inside.core_on_each_numa_node, before.core_on_each_numa_node) << name;
    EXPECT_EQ(inside.all_on_packages, before.all_on_packages) << name;
  }
}

// The least percentages are those that a simple greedy chooser reaches.
TEST(CoreChoice, MeetsItsTargetsOnTracesOfARealSlurmctld) {
  const std::string folder = PINFOLD_PROJECT "/tests/data/traces/";
  const std::vector<std::tuple<const char*, TraceChooser, std::array<double, 3>>> targets{
      {"dgx-a100.cores.1", TraceChooser::socket, {97, 42, 91}},
      {"dgx-a100.cores.1", TraceChooser::node, {99, 45, 92}},
      {"dgx-a100.no-cores.1", TraceChooser::socket, {95, 8, 16}},
      {"dgx-a100.no-cores.1", TraceChooser::node, {99, 44, 92}},
      {"dgx-a100.numa-as-socket.1", TraceChooser::node, {99, 48, 91}},
      {"epyc.cores.1", TraceChooser::socket, {99, 77, 100}},
      {"ex235a.cores.1", TraceChooser::socket, {97, 77, 100}},
      {"xeon.cores.1", TraceChooser::node, {99, 86, 86}},
      {"xeon.no-cores.1", TraceChooser::node, {99, 84, 84}},
  };
  for (const auto& [name, chooser, least] : targets) {
    const TraceFigures figures =
        replay(machine_of_trace(name), parse_trace(read_file(folder + name)), chooser);
    EXPECT_GE(figures.percent(figures.core_on_each_numa_node), least[0]) << name;
    EXPECT_GE(figures.percent(figures.all_on_numa_nodes), least[1]) << name;
    EXPECT_GE(figures.percent(figures.all_on_packages), least[2]) << name;
  }
}

TEST(CoreChoice, GivesTheFiguresInTheReadme) {
  const std::string readme = read_file(PINFOLD_PROJECT "/README.md");
  const auto row = [](const std::string& trace, auto measure) {
    const auto events = parse_trace(read_file(PINFOLD_PROJECT "/tests/data/traces/" + trace));
    std::string cells = "|";
    for (const TraceChooser chooser : {TraceChooser::slurmctld, TraceChooser::socket, TraceChooser::node}) {
      const TraceFigures figures = replay(machine_of_trace(trace), events, chooser);
      cells += formatted(" {}% |", std::lround(figures.percent(figures.*measure)));
    }
    return cells;
  };
  for (const std::string& figures :
       {"NUMA node " + row("dgx-a100.cores.1", &TraceFigures::core_on_each_numa_node),
        "NUMA nodes " + row("dgx-a100.cores.1", &TraceFigures::all_on_numa_nodes),
        "wrong one " + row("dgx-a100.cores.1", &TraceFigures::all_on_packages),
        "no `Cores=` " + row("dgx-a100.no-cores.1", &TraceFigures::all_on_packages)}) {
    EXPECT_NE(readme.find(figures), std::string::npos) << figures;
  }
}

}  // namespace
}  // namespace pinfold
