#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <numeric>

#include "place/pairing.h"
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

Node two_sockets_with_a_gpu_each() {
  return node_of(numa_machine(2, 1, 4), fenced_node(), {gpu(0, cpus("0-3")), gpu(1, cpus("4-7"))});
}

TEST(Pairing, LeavesUnboundTasksAllTheirCpusUnderTaskAffinity) {
  Node node = two_sockets_with_a_gpu_each();
  StepRequest request = request_for("0-7", "", 2);
  bind_devices(node, request, {{0}, {0}});
  EXPECT_EQ(cpus_of_tasks(placement_for(node, request)), "0-3 0-3");
  bind(node, request, {cpus("0-7")});
  EXPECT_EQ(cpus_of_tasks(placement_for(node, request)), "0-7 0-7");
  bind_devices(node, request, {{1}, {0}});
  EXPECT_EQ(cpus_of_tasks(placement_for(node, request)), "4-7 0-3");
}

TEST(Pairing, StandsBackWhereTheUserOrTheSiteHasChosenAndSaysWhy) {
  Node node = two_sockets_with_a_gpu_each();
  const auto with = [&](const auto& change) {
    StepRequest request = request_for("0-7", "", 2);
    bind_devices(node, request, {{1}, {0}});
    change(request);
    const Placement plan = placement_for(node, request);
    EXPECT_EQ(cpus_of_tasks(plan), plan.reason == Reason::paired ? "4-7 0-3" : "0-7 0-7");
    return plan.reason;
  };
  EXPECT_EQ(with([](StepRequest&) {}), Reason::paired);
  EXPECT_EQ(with([](StepRequest& step) { step.asked_cpu_bind = "cores"; }), Reason::paired);
  EXPECT_EQ(with([](StepRequest& step) { step.asked_mem_bind = "local"; }), Reason::paired);
  EXPECT_EQ(with([](StepRequest& step) { step.asked_options = "off"; }), Reason::paired);
  EXPECT_EQ(with([](StepRequest& step) { step.asked_cpu_bind = "mask_cpu:"; }), Reason::chosen_by_user);
  EXPECT_EQ(with([](StepRequest& step) { step.asked_placement = true; }), Reason::chosen_by_user);
  EXPECT_EQ(with([](StepRequest& step) { step.device_binding = DeviceBinding::follows_cpus; }),
            Reason::devices_follow_cpus);
  EXPECT_EQ(with([](StepRequest& step) { step.kind = PINFOLD_LAUNCHER; }), Reason::not_srun);
  EXPECT_EQ(with([](StepRequest& step) { step.flag = PINFOLD_DISABLE_BINDING; }), Reason::disabled_by_job);
  EXPECT_EQ(with([](StepRequest& step) { step.flag = PINFOLD_NO_ANSWER; }), Reason::no_answer);
  node.settings.no_pairing = true;
  EXPECT_EQ(with([](StepRequest&) {}), Reason::disabled_by_site);
}

TEST(Placement, ThatWouldLeaveTheFenceIsGivenUp) {
  Node node = two_sockets_with_a_gpu_each();
  StepRequest request = request_for("0,4", "", 2);
  bind_devices(node, request, {{1}, {0}});
  bind(node, request, {cpus("0"), cpus("4-5")});
  const Placement placement = placement_for(node, request);
  EXPECT_EQ(cpus_of_tasks(placement), "0 4");
  EXPECT_THAT(placement.warnings, testing::ElementsAre(testing::HasSubstr("would get CPUs '4-5'")));
}

TEST(Locality, JudgesByTheWorstServedGpu) {
  const Machine machine = numa_machine(2, 2, 2);
  const std::vector devices{gpu(0, cpus("0-1")), gpu(1, cpus("2-3")), gpu(2, cpus("4-5")), gpu(3, {})};
  const auto verdict = [&](const Grants& grants, const char* list) {
    const auto proximity = Locality(machine, devices).judge(grants, cpus(list));
    return proximity ? proximity->text() : "none";
  };
  EXPECT_EQ(verdict({true, false, false, false}, "0"), "numa");
  EXPECT_EQ(verdict({true, false, false, false}, "0,2"), "socket");
  EXPECT_EQ(verdict({true, true, false, false}, "0-1"), "socket");
  EXPECT_EQ(verdict({true, false, true, false}, "0,4"), "numa");
  EXPECT_EQ(verdict({true, false, false, false}, "0-4"), "partial: 4 of 5 CPUs are local");
  EXPECT_EQ(verdict({true, true, true, false}, "4"), "remote: 2 of 3 GPUs");
  EXPECT_EQ(verdict({true, false, false, false}, "4"), "remote");
  EXPECT_EQ(verdict({true, false, false, true}, "0"), "unknown");
  EXPECT_EQ(verdict({true, false, false, true}, "4"), "remote: 1 of 2 GPUs");
  EXPECT_EQ(verdict({false, false, false, false}, "0"), "none");
}

// As Slurm lists one GPU with three MIG instances, the last two in one GPU instance.
TEST(Gres, AMigInstanceIsOneGpuWhicheverFilesItShares) {
  std::vector<GresDevice> devices;
  for (const auto& [file, index] : {std::pair{"nvidia0", 0U},
                                    {"nvidia-cap12", 0U},
                                    {"nvidia-cap13", 0U},
                                    {"nvidia-cap21", 1U},
                                    {"nvidia-cap22", 1U},
                                    {"nvidia-cap23", 2U}}) {
    devices.push_back({.path = formatted("/dev/{}", file), .name = "gpu", .index = index});
  }
  Grants grants(devices.size());
  group_gres(devices).at(2).grant(grants);
  EXPECT_EQ(list_devices(devices, grants), "/dev/nvidia0,/dev/nvidia-cap21,/dev/nvidia-cap23");
  EXPECT_EQ(granted_gres(devices, grants).size(), 1);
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
