// The option `cpu` against brute force, on small machines drawn at random.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>

#include "command/target/host_facts.h"
#include "place/gpu_shares.h"
#include "support.h"

namespace pinfold {
namespace {

// Each core has one thread, and CPU n is bit n.
using Bits = unsigned;

Bits bits_of(const CpuSet& set) {
  Bits bits = 0;
  for (const Cpu cpu : set) bits |= 1U << number(cpu);
  return bits;
}

// Hall's theorem: tasks can each have `size` cores of their own targets exactly when every group of them has
// that many between its targets.
bool all_fit(const std::vector<Bits>& targets, unsigned size) {
  for (unsigned group = 1; group < 1U << targets.size(); ++group) {
    Bits between = 0;
    for (std::size_t task = 0; task < targets.size(); ++task) {
      if ((group >> task & 1U) != 0) between |= targets[task];
    }
    if (static_cast<unsigned>(std::popcount(between)) < size * static_cast<unsigned>(std::popcount(group)))
      return false;
  }
  return true;
}

struct DrawnStep {
  Node node;
  StepRequest request;
  unsigned size = 0;
};

DrawnStep draw_step(Dice& dice) {
  const Machine machine = machine_of(
      Hwloc::of_synthetic(formatted("package:{} group:{} [numa] l3:{} core:{} pu:1", dice.between(1, 2),
                                    dice.between(1, 2), dice.between(1, 2), dice.between(2, 4)))
          .topology({}));
  const Topology& topology = machine.topology();
  std::vector<GresDevice> gpus;
  const bool by_cache = dice.between(0, 2) > 0;
  for (unsigned count = dice.between(1, 4); gpus.size() < count;) {
    const CpuSet& cache = topology.caches[dice.between(0, static_cast<unsigned>(topology.caches.size()) - 1)];
    gpus.push_back(gpu(static_cast<unsigned>(gpus.size()), by_cache ? cache : topology.numa_node_of(cache)));
  }
  CoreSet allocated = cores("0");
  for (const Core core : machine.all_cores()) {
    if (dice.between(0, 4) > 0) allocated.add(core);
  }
  const unsigned tasks = dice.between(1, std::min(6U, allocated.size()));
  DrawnStep step{node_of(machine, fenced_node(), gpus), request_for(allocated.list(), "", tasks),
                 allocated.size() / tasks};
  step.request.job_grants = step.request.step_grants = Grants(gpus.size(), true);
  step.request.asked_options = "cpu";
  if (dice.between(0, 1) == 1) {
    step.request.gave_cpus_per_task = true;
    step.size = step.request.cpus_per_task = dice.between(1, step.size);
  }
  return step;
}

// The step's cores in the task's GPUs' caches, NUMA nodes and sockets, and all of them. Worked out from the
// topology, without the planner's help.
std::array<Bits, 4> rings_of(const DrawnStep& step, std::size_t task) {
  const Topology& topology = step.node.machine.topology();
  const std::size_t gpus = step.node.devices.size();
  const std::size_t first = task * gpus / step.request.tasks;
  std::array<Bits, 4> rings{0, 0, 0, ~0U};
  for (std::size_t at = first; at < std::max(first + 1, (task + 1) * gpus / step.request.tasks); ++at) {
    const CpuSet& beside = step.node.devices[at].location.cpus;
    for (const CpuSet& cache : topology.caches) rings[0] |= beside.within(cache) ? bits_of(cache) : 0;
    for (const NumaNode& node : topology.numa_nodes)
      rings[1] |= beside.within(node.cpus) ? bits_of(node.cpus) : 0;
    for (const CpuSet& package : topology.packages) rings[2] |= beside.within(package) ? bits_of(package) : 0;
  }
  for (Bits& ring : rings) ring &= bits_of(CpuSet(step.request.step_cores.bits()));
  return rings;
}

// The most tasks that any layout has inside that ring.
int most_inside(const std::vector<std::array<Bits, 4>>& rings, std::size_t ring, unsigned size) {
  int most = 0;
  for (unsigned chosen = 0; chosen < 1U << rings.size(); ++chosen) {
    std::vector<Bits> targets;
    for (std::size_t task = 0; task < rings.size(); ++task)
      targets.push_back(rings[task].at((chosen >> task & 1U) != 0 ? ring : 3));
    if (std::popcount(chosen) > most && all_fit(targets, size)) most = std::popcount(chosen);
  }
  return most;
}

TEST(LayoutProperty, NoTaskCouldBeNearerAndNoCoreIsShared) {
  unsigned with_a_far_task = 0;
  for (unsigned seed = 0; seed < 1200; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const DrawnStep step = draw_step(dice);
    const Placement plan = placement_for(step.node, step.request);
    std::vector<std::array<Bits, 4>> rings;
    std::vector<std::size_t> reached;
    std::vector<Bits> targets;
    Bits used = 0;
    for (const TaskPlacement& task : plan.tasks) {
      const Bits own = bits_of(task.cpus);
      rings.push_back(rings_of(step, rings.size()));
      ASSERT_EQ(std::popcount(own), step.size);
      ASSERT_EQ(own & (used | ~rings.back()[3]), 0);
      used |= own;
      const auto* innermost =
          std::ranges::find_if(rings.back(), [&](Bits ring) { return (own & ~ring) == 0; });
      reached.push_back(static_cast<std::size_t>(innermost - rings.back().data()));
      targets.push_back(*innermost);
    }
    // No task can come nearer unless another goes farther.
    for (std::size_t task = 0; task < targets.size(); ++task) {
      if (reached[task] == 0) continue;
      std::vector<Bits> nearer = targets;
      nearer[task] = rings[task].at(reached[task] - 1);
      ASSERT_FALSE(all_fit(nearer, step.size)) << "task " << task << " of " << cpus_of_tasks(plan);
    }
    if (std::ranges::max(reached) > 1) ++with_a_far_task;
    // With one GPU a task, no other layout has more tasks in a cache, a NUMA node or a socket either.
    for (std::size_t ring = 0; ring < 3 && step.request.tasks >= step.node.devices.size(); ++ring) {
      ASSERT_EQ(std::ranges::count_if(reached, [&](std::size_t own) { return own <= ring; }),
                most_inside(rings, ring, step.size));
    }
  }
  EXPECT_GT(with_a_far_task, 300);
}

// How many tasks fit into each domain that has their GPU, and how many are there.
void expect_domains_filled(const Node& node, const Placement& plan, const std::vector<CpuSet>& domains,
                           unsigned size) {
  for (const CpuSet& domain : domains) {
    unsigned wanting = 0;
    unsigned inside = 0;
    for (const TaskPlacement& task : plan.tasks) {
      const GresDevice& own = granted_gres(node.devices, task.target_devices).front().device(node.devices);
      if (!own.location.cpus.within(domain)) continue;
      ++wanting;
      if (task.cpus.within(domain)) ++inside;
    }
    ASSERT_EQ(inside, std::min(wanting, node.machine.cores_of(domain).size() / size))
        << "CPUs " << domain.list();
  }
}

void expect_good_layouts(const Node& node) {
  const Topology& topology = node.machine.topology();
  std::vector<CpuSet> domains = topology.caches;
  for (const NumaNode& home : topology.numa_nodes) domains.push_back(home.cpus);
  for (unsigned tasks = 1; tasks <= topology.core_count(); ++tasks) {
    SCOPED_TRACE(formatted("{} tasks", tasks));
    StepRequest request = request_for(node.machine.all_cores().list(), "", tasks);
    request.job_grants = request.step_grants = Grants(node.devices.size(), true);
    request.asked_options = "cpu";
    const Placement plan = placement_for(node, request);
    CpuSet used;
    std::vector<unsigned> users(node.devices.size());
    for (const TaskPlacement& task : plan.tasks) {
      ASSERT_FALSE(task.cpus.meets(used));
      used |= task.cpus;
      for (const Gres& own : granted_gres(node.devices, task.target_devices)) ++users[own.files.front()];
    }
    const unsigned size = topology.core_count() / tasks;
    const CoreSet used_cores = node.machine.cores_of(used);
    ASSERT_EQ(used_cores.size(), size * tasks);
    ASSERT_EQ(node.machine.cpus_of(used_cores), used);
    if (users.empty()) continue;
    ASSERT_LE(std::ranges::max(users) - std::ranges::min(users), 1);
    ASSERT_GE(std::ranges::min(users), 1);
    if (tasks >= users.size()) expect_domains_filled(node, plan, domains, size);
  }
}

TEST(Layout, IsGoodOnEveryRealMachineForEveryTaskCount) {
  const char* named = std::getenv("PINFOLD_MACHINES");
  const std::string folder = named != nullptr ? named : PINFOLD_PROJECT "/../shared/machines";
  if (list_directory(folder).empty()) GTEST_SKIP() << "no real topologies in " << folder;
  for (const std::string& name : list_directory(folder)) {
    if (!name.ends_with(".xml")) continue;
    SCOPED_TRACE(name);
    const Hwloc hwloc = Hwloc::of_xml(read_file(formatted("{}/{}", folder, name)));
    const Topology topology = hwloc.topology({});
    const Geometry found = topology.detected();
    std::vector<GresDevice> gpus;
    for (const PciGpu& each : facts_of_topology(hwloc, false).gpus) {
      gpus.push_back({each.file, {}, "gpu", 0, {}, each.location, static_cast<unsigned>(gpus.size())});
    }
    expect_good_layouts(node_of(
        {topology, {1, topology.core_count(), found.threads_per_core, found.cpus}, {}}, fenced_node(), gpus));
  }
}

std::string laid_out(const char* machine, const char* step_cores, unsigned tasks, unsigned cpus_per_task = 0,
                     unsigned threads_per_core = 0) {
  StepRequest request = request_for(step_cores, "", tasks);
  request.asked_options = "cpu";
  request.gave_cpus_per_task = cpus_per_task != 0;
  request.cpus_per_task = cpus_per_task;
  request.threads_per_core = threads_per_core;
  return cpus_of_tasks(
      placement_for(node_of(machine_of(Hwloc::of_synthetic(machine).topology({}))), request));
}

TEST(Layout, SpreadsTasksWithoutGpusEvenlyAndKeepsEachTogether) {
  const char* const machine = "package:2 group:2 [numa] l3:2 core:4 pu:1";
  EXPECT_EQ(laid_out(machine, "0-31", 2, 1), "0 16");
  EXPECT_EQ(laid_out(machine, "0-31", 4, 2), "0-1 8-9 16-17 24-25");
  EXPECT_EQ(laid_out(machine, "0-31", 8, 3), "0-2 4-6 8-10 12-14 16-18 20-22 24-26 28-30");
  EXPECT_EQ(laid_out(machine, "0-31", 4, 6), "0-5 8-13 16-21 24-29");
  EXPECT_EQ(laid_out(machine, "0-31", 2, 12), "0-11 16-27");
  EXPECT_EQ(laid_out(machine, "2-11", 2, 4), "4-7 8-11");
}

TEST(Layout, SendsATaskThatCannotBeNearToTheNextNumaNode) {
  Topology topology = synthetic(3, 1, 1);
  topology.numa_nodes[0].distances = {10, 32, 21};
  StepRequest request = request_for("1-2");
  request.asked_options = "cpu";
  request.gave_cpus_per_task = true;
  request.job_grants = request.step_grants = {true};
  EXPECT_EQ(cpus_of_tasks(
                placement_for(node_of(machine_of(topology), fenced_node(), {gpu(0, cpus("0"))}), request)),
            "2");
}

TEST(Layout, GivesWholeCoresWhileThereAreEnough) {
  const char* const machine = "core:4 pu:2";
  EXPECT_EQ(laid_out(machine, "0-3", 4, 1), "0-1 2-3 4-5 6-7");
  EXPECT_EQ(laid_out(machine, "0-3", 2, 3), "0-3 4-7");
  EXPECT_EQ(laid_out(machine, "0-3", 2, 2, 1), "0,2 4,6");
  EXPECT_EQ(laid_out(machine, "0-3", 5), "0 2 4 6 1");
  EXPECT_EQ(laid_out(machine, "0-2", 2, 3), "0-2 3-5");
}

TEST(GpuShares, FollowTheRuntimesOrderAndNotSlurms) {
  std::vector devices{gpu(0, {}), gpu(1, {}), gpu(2, {})};
  devices[0].location.pci = "0000:c1:00.0";
  const auto order = [&](const char* variable) {
    StepRequest request;
    request.gpu_variables = {{"CUDA_VISIBLE_DEVICES", variable}};
    std::string text;
    for (const Gres& each : gpus_in_runtime_order(devices, Grants(3, true), request.gpu_variables))
      text += join(each.files, "+") + " ";
    return text;
  };
  EXPECT_EQ(order("0,1,2"), "1 2 0 ");
  EXPECT_EQ(order("MIG-a,MIG-b,MIG-c"), "0 1 2 ");
  for (GresDevice& device : devices) device.path = formatted("/dev/dri/renderD{}", device.id.minor);
  devices[2].index = 1;
  EXPECT_EQ(order("0,1"), "0 1+2 ");
}

TEST(Layout, GivesOneTaskVeryManyCaches) {
  EXPECT_EQ(laid_out("l3:1024 core:1 pu:1", "0-1023", 1), "0-1023");
}

TEST(Layout, LeavesTheThreadsOfThreadSpec) {
  StepRequest request = request_for("0-3", "", 1);
  request.asked_options = "cpu";
  const auto with_reserved = [&](unsigned count) {
    request.reserved_threads = count;
    return cpus_of_tasks(placement_for(node_of(machine_of(synthetic(2, 2, 2, true))), request));
  };
  EXPECT_EQ(with_reserved(1), "0-6");
  EXPECT_EQ(with_reserved(3), "0-4");
  EXPECT_EQ(with_reserved(5), "0-2");
}

}  // namespace
}  // namespace pinfold
