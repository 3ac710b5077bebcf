#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <type_traits>

#include "support.h"

namespace pinfold {
namespace {

static_assert(!std::is_convertible_v<Core, Cpu> && !std::is_convertible_v<unsigned, Core>);
static_assert(!std::is_constructible_v<CpuSet, CoreSet> && !std::is_constructible_v<CoreSet, ThreadSet>);

TEST(IdSet, ReadsListsAsSlurmWritesThem) {
  EXPECT_EQ(cores("[0-3,08],").list(), "0-3,8");
  EXPECT_EQ(cores("0-6:2").list(), "0,2,4,6");
  EXPECT_TRUE(cores("").empty());
  for (const char* bad : {"0-", "-1", "3-1", "x", "0x3", "0-4000000000", "0-4:0", "1 2"}) {
    EXPECT_THROW(cores(bad), Error) << bad;
  }
}

TEST(IdSet, ReadsMasksOfAnyWidth) {
  EXPECT_EQ(CpuSet::parse_mask("0x010000000000000011").list(), "0,4,64");
  EXPECT_EQ(CpuSet::parse_mask(cpus("3,383").mask()).list(), "3,383");
  EXPECT_THROW(CpuSet::parse_mask("0xf...f"), Error);
}

// What task/cgroup gave in the lab for the first three cores of a 2x2x2 node with interleaved numbering.
TEST(Machine, ReadsEachKindOfNodeLineAsSlurmDoes) {
  const Topology topology = synthetic(2, 2, 2, true);
  const auto first_three = [&](const Geometry& line, bool since_23_11) {
    return Machine(topology, line, {.skips_unused_threads = since_23_11}).cpus_of(cores("0-2")).list();
  };
  for (const bool since_23_11 : {false, true}) {
    EXPECT_EQ(first_three({2, 2, 2, 8}, since_23_11), "0-2,4-6");
    EXPECT_EQ(first_three({8, 1, 1, 8}, since_23_11), "0,2,4");
    EXPECT_EQ(first_three({1, 3, 2, 6}, since_23_11), "0-2,4-6");
  }
  EXPECT_EQ(first_three({2, 2, 1, 4}, false), "0,2,4");
  EXPECT_EQ(first_three({2, 2, 1, 4}, true), "0-2");
}

TEST(Machine, WrapsALineThatOverridesTheHardware) {
  const Machine machine(synthetic(2, 2, 2, true), {2, 5, 2, 20}, {});
  EXPECT_EQ(machine.cpus_of(cores("9")).list(), "2,6");
  EXPECT_TRUE(machine.cpus_of(cores("10")).empty());
}

TEST(Machine, NumbersThreadsByTheCoreWhereCpusAreCores) {
  const Topology topology = synthetic(2, 2, 2);
  EXPECT_EQ(Machine(topology, {2, 2, 2, 8}, {}).threads_of(cores("3")).list(), "6-7");
  EXPECT_EQ(Machine(topology, {2, 2, 2, 4}, {}).threads_of(cores("3")).list(), "3");
}

// Any numbering, with gaps, and on odd seeds with cores of unequal size.
Topology random_topology(Dice& dice, bool uneven) {
  Topology topology;
  topology.sockets = dice.between(1, 4);
  const unsigned cores_per_socket = dice.between(1, 6);
  const unsigned threads = dice.between(1, 4);
  std::vector<unsigned> numbers(200);
  std::iota(numbers.begin(), numbers.end(), 0);
  dice.shuffle(numbers);
  for (unsigned core = 0; core < topology.sockets * cores_per_socket; ++core) {
    if (core % cores_per_socket == 0) topology.packages.emplace_back();
    for (unsigned left = uneven ? dice.between(1, threads) : threads; left > 0; --left) {
      topology.cpus.push_back(Cpu{numbers[topology.cpus.size()]});
      topology.packages.back().add(topology.cpus.back());
    }
    topology.core_ends.push_back(static_cast<unsigned>(topology.cpus.size()));
  }
  return topology;
}

Geometry random_line(Dice& dice, unsigned hardware_threads) {
  for (;;) {
    Geometry line{dice.between(1, 8), dice.between(1, 8), dice.between(1, 4)};
    line.cpus = line.threads();
    if (line.threads() <= hardware_threads) return line;
  }
}

TEST(MachineProperty, DisjointCoresGiveDisjointCpusAndTheMapRoundTrips) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const Topology topology = random_topology(dice, seed % 2 == 1);
    const Geometry line =
        seed % 3 == 0 ? topology.detected() : random_line(dice, static_cast<unsigned>(topology.cpus.size()));
    const Machine machine(topology, line, {.skips_unused_threads = dice.between(0, 1) == 1});
    CoreSet some;
    for (const Core core : machine.all_cores()) {
      ASSERT_FALSE(machine.cpus_of(core).empty());
      if (dice.between(0, 1) == 1) some.add(core);
    }
    ASSERT_FALSE(machine.cpus_of(some).meets(machine.cpus_of(machine.all_cores() - some)));
    ASSERT_EQ(machine.cores_of(machine.cpus_of(some)).list(), some.list());
    ASSERT_EQ(machine.cores_of(machine.threads_of(some)).list(), some.list());
    if (line == topology.detected()) {
      ASSERT_EQ(machine.cpus_of(machine.all_cores()).size(), topology.cpus.size());
    }
  }
}

TEST(Machine, SeesWhereSlurmsTableIsUnsound) {
  const Machine machine =
      machine_of(Hwloc::of_synthetic("package:2 core:1 pu:2(indexes=0,4,1,5)").topology({}));
  EXPECT_TRUE(machine.agrees_with(std::vector{Cpu{0}, Cpu{4}, Cpu{1}, Cpu{5}}, cores("0-1")));
  EXPECT_FALSE(machine.agrees_with(std::vector{Cpu{0}, Cpu{1}, Cpu{1}, Cpu{3}}, cores("0")));
}

TEST(Topology, CountsSocketsAsSlurmdParametersSay) {
  const Hwloc hwloc = Hwloc::of_synthetic("package:2 group:2 [numa] l3:3 core:2 pu:2");
  EXPECT_EQ(hwloc.topology({}).sockets, 2);
  EXPECT_EQ(hwloc.topology({Numbering::Socket::numa_node}).sockets, 4);
  EXPECT_EQ(hwloc.topology({Numbering::Socket::l3_cache}).sockets, 12);
}

}  // namespace
}  // namespace pinfold
