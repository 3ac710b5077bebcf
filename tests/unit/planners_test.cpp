// The two planners on nodes and steps that are drawn at random, the absurd ones among them.
#include <gtest/gtest.h>

#include "support.h"

namespace pinfold {
namespace {

template <typename Id>
IdSet<Id> some_of(const IdSet<Id>& all, Dice& dice, unsigned percent) {
  IdSet<Id> some;
  for (const Id id : all) {
    if (dice.between(1, 100) <= percent) some.add(id);
  }
  return some;
}

Grants some_devices(const Node& node, Dice& dice) {
  Grants grants;
  while (grants.size() < node.devices.size()) grants.push_back(dice.between(0, 3) > 0);
  return grants;
}

bool one_in(unsigned count, Dice& dice) { return dice.between(1, count) == 1; }

Node draw_node(Dice& dice) {
  Topology topology =
      Hwloc::of_synthetic(formatted("package:{} group:{} [numa] l3:{} core:{} pu:{}", dice.between(1, 2),
                                    dice.between(1, 2), dice.between(1, 2), dice.between(1, 3),
                                    dice.between(1, 2)))
          .topology({});
  const auto some_cache = [&] {
    return topology.caches[dice.between(1, static_cast<unsigned>(topology.caches.size())) - 1];
  };
  std::vector<GresDevice> devices;
  for (const unsigned count = dice.between(0, 5); devices.size() < count;) {
    const CpuSet beside = one_in(8, dice) ? CpuSet() : some_cache();
    devices.push_back(gpu(static_cast<unsigned>(devices.size()), beside, one_in(8, dice) ? "0-1" : ""));
  }
  for (const unsigned count = dice.between(0, 3); topology.nics.size() < count;) {
    const std::string name = formatted("mlx5_{}", topology.nics.size());
    topology.nics.push_back({{name, some_cache(), {}}, "", Fabric::infiniband, name});
  }
  Node node = node_of(machine_of(topology), fenced_node(), devices);
  node.config.cgroup.constrain_cores = !one_in(8, dice);
  node.config.reservation.core_count = one_in(5, dice) ? 1 : 0;
  node.cgroup_v1 = one_in(2, dice);
  if (one_in(8, dice)) node.online = some_of(node.online, dice, 85);
  if (one_in(8, dice)) node.withheld = some_of(node.online, dice, 15);
  if (one_in(4, dice)) node.settings.default_options = dice.between(0, PINFOLD_ALL_OPTIONS);
  return node;
}

StepRequest draw_request(Node& node, Dice& dice) {
  StepRequest request;
  request.job_cores =
      some_of(CoreSet::first(node.machine.geometry().cores() + (one_in(20, dice) ? 1 : 0)), dice, 80);
  request.step_cores = some_of(request.job_cores, dice, 85);
  request.tasks = dice.between(1, 9);
  request.cpus_per_task = dice.between(1, 4);
  request.gave_cpus_per_task = one_in(2, dice);
  request.threads_per_core = dice.between(0, 2);
  request.job_grants = some_devices(node, dice);
  request.step_grants = some_devices(node, dice);
  request.device_binding = static_cast<DeviceBinding>(dice.between(0, 2));
  while (request.device_binding == DeviceBinding::by_rank && request.task_grants.size() < request.tasks) {
    request.task_grants.push_back(some_devices(node, dice));
  }
  if (one_in(2, dice)) {
    std::vector<CpuSet> masks(one_in(4, dice) ? 1 : request.tasks);
    for (CpuSet& mask : masks) mask = some_of(node.machine.cpus_of(request.step_cores), dice, 40);
    bind(node, request, masks);
  }
  const std::array options{"cpu", "all", "gpu,nic", "mem,omp", "off"};
  if (one_in(2, dice)) request.asked_options = options.at(dice.between(0, options.size() - 1));
  request.gpu_variables = {{"CUDA_VISIBLE_DEVICES", one_in(2, dice) ? "0,1" : "0,1,2"}};
  request.flag = static_cast<pinfold_gres_flag>(dice.between(0, 3));
  return request;
}

bool grants_no_more(const Grants& inner, const Grants& outer) {
  return inner.empty() || limited_to(outer, inner) == inner;
}

void expect_fence_within_allocation(const Node& node, const StepRequest& request, const Fence& fence) {
  EXPECT_TRUE(fence.cpus.job.within(node.machine.cpus_of(request.job_cores)));
  EXPECT_TRUE(fence.cpus.step.within(fence.cpus.job));
  EXPECT_FALSE(fence.fences_cpus && fence.cpus.step.empty());
  EXPECT_EQ(fence.devices.job.grants, request.job_grants);
  EXPECT_TRUE(grants_no_more(fence.devices.step.grants, request.job_grants));
  for (unsigned task = 0; task < request.tasks; ++task) {
    const DeviceFence& own = fence.tasks[task];
    EXPECT_TRUE(grants_no_more(own.grants, fence.devices.step.grants));
    if (own.grants == fence.devices.step.grants) continue;
    EXPECT_EQ(std::ssize(own.filter), std::ranges::count(own.grants, false));
    EXPECT_EQ(fence.tasks[fence.cgroup_owners.at(task)].grants, own.grants);
  }
}

void expect_placement_within_fence(const Fence& fence, const Placement& placement) {
  ASSERT_EQ(placement.tasks.size(), fence.allocation.tasks);
  for (std::size_t at = 0; at < placement.tasks.size(); ++at) {
    const TaskPlacement& task = placement.tasks[at];
    EXPECT_TRUE(grants_no_more(task.target_devices, fence.tasks[at].grants));
    if (placement.moves_tasks()) {
      EXPECT_TRUE(!task.cpus.empty() && task.cpus.within(fence.cpus.step));
    } else if (!fence.masks.empty()) {
      EXPECT_EQ(task.cpus, fence.masks[at % fence.masks.size()]);
    }
  }
}

TEST(PlannersProperty, AFenceStaysInItsAllocationAndAPlacementInItsFence) {
  std::map<Reason, unsigned> outcomes;
  unsigned refused = 0;
  for (unsigned seed = 0; seed < 3000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Node node = draw_node(dice);
    const StepRequest request = draw_request(node, dice);
    const bool is_healthy = node.withheld.empty() && node.online == node.machine.topology().online &&
                            request.job_cores.within(node.machine.all_cores());
    if (!error_of([&] { fence_for(node, request); }).empty()) {
      EXPECT_FALSE(is_healthy && refusal_of(node, request).drains_node);
      ++refused;
      continue;
    }
    const Fence fence = fence_for(node, request);
    const Placement placement = placement_for(node, request);
    expect_fence_within_allocation(node, request, fence);
    expect_placement_within_fence(fence, placement);
    EXPECT_EQ(judge_tasks(node, placement.tasks).size(), request.tasks);
    ++outcomes[placement.reason];
  }
  EXPECT_GT(refused, 100);
  EXPECT_GT(outcomes[Reason::laid_out], 300);
  EXPECT_GT(outcomes[Reason::paired], 5);
  EXPECT_LT(outcomes[Reason::failed], 100);
}

}  // namespace
}  // namespace pinfold
