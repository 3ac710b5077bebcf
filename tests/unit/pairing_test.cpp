#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <numeric>

#include "support.h"

namespace pinfold {
namespace {

Machine numa_machine(unsigned packages, unsigned nodes, unsigned cores_per_node) {
  return machine_of(Hwloc::of_synthetic(
                        formatted("package:{} group:{} [numa] core:{} pu:1", packages, nodes, cores_per_node))
                        .topology({}));
}

// One GPU on each NUMA node; a task has those in its list.
std::vector<Reach> reaches_of(const Machine& machine,
                              const std::vector<std::vector<unsigned>>& gpus_of_tasks) {
  std::vector<GresDevice> devices;
  for (const NumaNode& node : machine.topology().numa_nodes) devices.push_back(gpu(node.id, node.cpus));
  std::vector<Reach> reaches;
  for (const std::vector<unsigned>& gpus : gpus_of_tasks) {
    Grants grants(devices.size());
    for (const unsigned each : gpus) grants[each] = true;
    reaches.push_back(Locality(machine, devices).reach(grants));
  }
  return reaches;
}

std::string dealt(const std::optional<std::vector<CpuSet>>& masks) {
  std::string text;
  for (const CpuSet& mask : masks.value_or(std::vector<CpuSet>{})) {
    text += (text.empty() ? "" : " ") + mask.list();
  }
  return masks ? text : "unchanged";
}

// Tasks that are local, then tasks on their NUMA node.
std::pair<int, int> score(const std::vector<CpuSet>& masks, const std::vector<std::size_t>& order,
                          const std::vector<Reach>& reaches) {
  std::pair<int, int> total;
  for (std::size_t task = 0; task < order.size(); ++task) {
    if (!reaches[task].local(masks[order[task]])) continue;
    ++total.first;
    total.second += masks[order[task]].within(reaches[task].numa_node) ? 1 : 0;
  }
  return total;
}

struct RandomStep {
  Machine machine;
  std::vector<Reach> reaches;
  std::vector<CpuSet> masks;
};

RandomStep random_step(Dice& dice) {
  RandomStep step{numa_machine(dice.between(1, 3), dice.between(1, 2), 2), {}, {}};
  const auto nodes = static_cast<unsigned>(step.machine.topology().numa_nodes.size());
  std::vector<std::vector<unsigned>> gpus(dice.between(2, 6));
  for (std::vector<unsigned>& own : gpus) {
    for (unsigned count = dice.between(0, 5) / 2; count > 0; --count) {
      own.push_back(dice.between(0, nodes - 1));
    }
    CpuSet& mask = step.masks.emplace_back();
    for (unsigned count = dice.between(2, 4) / 2; count > 0; --count) {
      mask.add(Cpu{dice.between(0, nodes * 2 - 1)});
    }
  }
  step.reaches = reaches_of(step.machine, gpus);
  return step;
}

TEST(PairingProperty, MatchesBruteForceAndActsOnlyForAGain) {
  unsigned acted = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const auto [machine, reaches, masks] = random_step(dice);
    std::vector<std::size_t> order(masks.size());
    std::iota(order.begin(), order.end(), 0);
    const auto stock = score(masks, order, reaches);
    auto best = stock;
    while (std::next_permutation(order.begin(), order.end())) {
      best = std::max(best, score(masks, order, reaches));
    }

    const auto paired = permute_masks(masks, reaches);
    ASSERT_EQ(paired.has_value(), best > stock);
    ASSERT_EQ(score(paired.value_or(masks), order, reaches), best);
    ASSERT_TRUE(std::ranges::is_permutation(paired.value_or(masks), masks));
    acted += paired ? 1 : 0;
  }
  EXPECT_GT(acted, 300);
}

// Hall's condition: every group of tasks has as many CPUs between them as they asked for.
TEST(PairingProperty, NarrowingLeavesEveryTaskItsCpus) {
  unsigned acted = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const RandomStep step = random_step(dice);
    const CpuSet& all = step.machine.topology().online;
    const auto masks = narrow_masks(all, 1, step.reaches);
    if (!masks || masks->size() > all.size()) continue;
    ++acted;
    for (unsigned group = 1; group < 1U << masks->size(); ++group) {
      CpuSet between;
      for (std::size_t task = 0; task < masks->size(); ++task) {
        if ((group >> task & 1U) != 0) between |= (*masks)[task];
      }
      ASSERT_GE(between.size(), std::popcount(group));
    }
  }
  EXPECT_GT(acted, 300);
}

TEST(Pairing, MovesOnlyTheTasksThatGain) {
  const auto reaches = reaches_of(numa_machine(2, 1, 2), {{0}, {0}, {1}, {1}});
  EXPECT_EQ(dealt(permute_masks(std::vector{cpus("0"), cpus("2"), cpus("1"), cpus("3")}, reaches)),
            "0 1 2 3");
  EXPECT_EQ(dealt(permute_masks(std::vector{cpus("1"), cpus("0"), cpus("3"), cpus("2")}, reaches)),
            "unchanged");
}

// One socket, whose GPUs are not in the order of its NUMA nodes.
TEST(Pairing, GoesByNumaNodeOnOneSocket) {
  const Machine machine = numa_machine(1, 4, 2);
  const auto reaches = reaches_of(machine, {{3}, {1}, {0}, {2}});
  EXPECT_EQ(dealt(permute_masks(std::vector{cpus("0-1"), cpus("2-3"), cpus("4-5"), cpus("6-7")}, reaches)),
            "6-7 2-3 0-1 4-5");
  EXPECT_EQ(dealt(narrow_masks(cpus("0-7"), 2, reaches)), "6-7 2-3 0-1 4-5");
}

TEST(Pairing, NarrowsOnlyWhereTheLocalCpusAreEnough) {
  const Machine machine = numa_machine(2, 2, 2);
  EXPECT_EQ(dealt(narrow_masks(cpus("0-7"), 2, reaches_of(machine, {{0}, {0}, {3}}))), "0-3 0-3 6-7");
  EXPECT_EQ(dealt(narrow_masks(cpus("0-7"), 2, reaches_of(machine, {{0}, {0}, {1}, {3}}))),
            "0-7 0-7 2-3 6-7");
  EXPECT_EQ(dealt(narrow_masks(cpus("0-7"), 4, reaches_of(machine, {{0}, {1}}))), "unchanged");
}

TEST(Pairing, LeavesUnboundTasksAllTheirCpusUnderTaskAffinity) {
  const Machine machine = numa_machine(2, 1, 4);
  Request request = request_for("0-7");
  request.tasks = 2;
  CpuPlan plan = plan_for(machine, request);
  EXPECT_EQ(dealt(pair_tasks(machine, request, plan, reaches_of(machine, {{0}, {0}}))), "0-3 0-3");
  plan.masks = {plan.step};
  EXPECT_EQ(dealt(pair_tasks(machine, request, plan, reaches_of(machine, {{0}, {0}}))), "unchanged");
  EXPECT_EQ(dealt(pair_tasks(machine, request, plan, reaches_of(machine, {{1}, {0}}))), "4-7 0-3");
}

TEST(Pairing, StandsBackWhereTheUserOrTheSiteHasChosen) {
  const pinfold_step plain{.kind = PINFOLD_TASKS, .tasks = 4, .device_bind = "gres/gpu:per_task:1"};
  const auto with = [&](const auto& change) {
    pinfold_step step = plain;
    change(step);
    return may_pair(fenced_node(), step);
  };
  EXPECT_TRUE(with([](pinfold_step&) {}));
  EXPECT_FALSE(with([](pinfold_step& step) { step.asked_cpu_bind = "cores"; }));
  EXPECT_FALSE(with([](pinfold_step& step) { step.asked_placement = true; }));
  EXPECT_FALSE(with([](pinfold_step& step) { step.device_bind = "gpu:verbose,SINGLE:1"; }));
  EXPECT_FALSE(with([](pinfold_step& step) { step.device_bind = "gres/nic:closest"; }));
  EXPECT_FALSE(with([](pinfold_step& step) { step.binds_closest = true; }));
  EXPECT_FALSE(with([](pinfold_step& step) { step.kind = PINFOLD_LAUNCHER; }));
  EXPECT_FALSE(with([](pinfold_step& step) { step.options.no_pairing = true; }));
}

TEST(Locality, ANicNarrowsTheReachAndAGpuDecides) {
  const Machine machine = numa_machine(2, 1, 2);
  std::vector devices{gpu(0, cpus("0-1")), gpu(1, cpus("2-3")), gpu(2, cpus("2-3"))};
  devices[2].name = "nic";
  const Locality locality(machine, devices);
  EXPECT_EQ(locality.reach({true, true, true}).package.list(), "2-3");
  EXPECT_EQ(locality.reach({true, false, true}).package.list(), "0-1");
  EXPECT_EQ(locality.reach({false, false, true}).package.list(), "2-3");
  EXPECT_FALSE(locality.reach({false, false, false}).known());
}

}  // namespace
}  // namespace pinfold
