// pinfold plan: the plugin's own planner, on a step that exists only on the command line.
#include <algorithm>
#include <numeric>

#include "command/verbs/plan_drawing.h"
#include "command/verbs/verbs.h"
#include "fence/masks.h"
#include "place/gpu_shares.h"
#include "place/placement.h"
#include "report/binding.h"

namespace pinfold {
namespace {

Node node_to_plan_on(const TargetNode& target) {
  Node node{{}, target.machine()};
  if (target.configured) node.config.reservation = target.configured->config.reservation;
  node.config.cgroup.constrain_cores = true;
  node.online = node.machine.topology().online;
  node.devices = target.gpus(node.machine);
  return node;
}

CoreSet step_cores(const Node& node, const PlanOptions& options) {
  const CoreSet all = node.machine.all_cores();
  if (!options.cores) return all - node.config.reservation.cores(node.machine);
  CoreSet cores = CoreSet::parse(*options.cores);
  if (cores.empty() || !cores.within(all)) {
    throw Error("there are no cores {}: the node has {}", cores.empty() ? "''" : (cores - all).list(),
                all.list());
  }
  return cores;
}

Fence fence_from(const Node& node, const PlanOptions& options) {
  StepAllocation allocation;
  allocation.job_cores = allocation.step_cores = step_cores(node, options);
  allocation.own_core_spec = true;  // the cores are as the user named them
  allocation.job_grants = allocation.step_grants = Grants(node.devices.size(), true);
  const auto gpus = static_cast<unsigned>(group_gres(node.devices).size());
  allocation.tasks = options.tasks != 0 ? options.tasks : std::max(1U, gpus);
  allocation.cpus_per_task = std::max(1U, options.cpus_per_task);
  return plan_fence(node, std::move(allocation), [] { return PINFOLD_NO_FLAG; });
}

PlacementRequest request_from(const Node& node, const PlanOptions& options) {
  PlacementRequest request;
  request.asked_words = options.words;
  request.gave_cpus_per_task = options.cpus_per_task != 0;
  request.threads_per_core = options.threads_per_core;
  std::vector<unsigned> gpu_numbers(group_gres(node.devices).size());
  std::iota(gpu_numbers.begin(), gpu_numbers.end(), 0);
  if (!gpu_numbers.empty()) {
    const bool has_render_nodes = node.devices.front().path.starts_with("/dev/dri/");
    request.gpu_variables = {
        {has_render_nodes ? "ROCR_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES", join(gpu_numbers, ",")}};
  }
  return request;
}

std::string cpu_bind_argument(const Placement& plan) {
  return "--cpu-bind=mask_cpu:" + print_masks(plan.masks());
}

// What is shown of one task.
struct TaskRow {
  std::vector<std::size_t> gpu_numbers;  // as its runtime counts them
  std::vector<std::string> gpu_addresses;
  std::vector<std::string> nic_names;
  std::vector<std::string> nic_addresses;
  const char* nearness = "none";
};

std::vector<TaskRow> rows_of(const Node& node, const Placement& plan) {
  const Proximities proximities = judge_tasks(node, plan.tasks);
  const std::vector<Gres> gpus = gpus_in_runtime_order(node.devices, Grants(node.devices.size(), true));
  std::vector<TaskRow> rows;
  for (const TaskPlacement& task : plan.tasks) {
    TaskRow& row = rows.emplace_back();
    for (std::size_t at = 0; at < gpus.size(); ++at) {
      if (!gpus[at].granted(task.target_devices)) continue;
      row.gpu_numbers.push_back(at);
      row.gpu_addresses.push_back(gpus[at].device(node.devices).location.pci);
    }
    for (const std::size_t at : task.nics) {
      const Nic& nic = node.machine.topology().nics[at];
      row.nic_names.push_back(nic_name(nic));
      row.nic_addresses.push_back(nic.pci.address);
    }
    if (const auto& proximity = proximities[rows.size() - 1])
      row.nearness = nearness_name(proximity->nearness);
  }
  return rows;
}

Json plan_json(const Node& node, const Placement& plan) {
  const std::vector<TaskRow> rows = rows_of(node, plan);
  Json tasks = Json::array();
  for (std::size_t rank = 0; rank < rows.size(); ++rank) {
    const TaskPlacement& task = plan.tasks[rank];
    const TaskRow& row = rows[rank];
    Json environment = Json::object();
    for (const Variable& variable : task.variables) environment[variable.name] = variable.value;
    tasks.push_back({{"rank", rank},
                     {"cpus", task.cpus.list()},
                     {"cores", node.machine.cores_of(task.cpus).list()},
                     {"gpus", row.gpu_addresses},
                     {"nics", row.nic_addresses},
                     {"nearness", row.nearness},
                     {"memory_nodes", task.memory_nodes},
                     {"environment", environment}});
  }
  return {{"tasks", tasks}, {"cpu_bind", cpu_bind_argument(plan)}, {"warnings", plan.warnings}};
}

void print_tasks(const Node& node, const Placement& plan) {
  const auto cell = [](const auto& items) { return items.empty() ? std::string("-") : join(items, ","); };
  const std::vector<TaskRow> rows = rows_of(node, plan);
  std::vector<std::array<std::string, 6>> table{
      {"task", "kernel CPUs", "GPUs", "nearness", "NICs", "memory on"}};
  for (std::size_t rank = 0; rank < rows.size(); ++rank) {
    const TaskPlacement& task = plan.tasks[rank];
    const TaskRow& row = rows[rank];
    const std::string shared = row.gpu_numbers.empty() ? "-" : row.nearness;
    table.push_back({std::to_string(rank), task.cpus.list(), cell(row.gpu_numbers), shared,
                     cell(row.nic_names), cell(task.memory_nodes)});
  }
  std::array<std::size_t, 6> widths{};
  for (const auto& row : table) {
    for (std::size_t at = 0; at < row.size(); ++at)
      widths.at(at) = std::max(widths.at(at), row.at(at).size());
  }
  for (const auto& row : table) {
    std::string line;
    for (std::size_t at = 0; at < row.size(); ++at) line += formatted("{:<{}}  ", row.at(at), widths.at(at));
    print_line(trim(line), &row == table.data() ? Tint::bold : Tint::none);
  }
}

}  // namespace

ExitStatus run_plan(const Arguments& arguments) {
  const Node node = node_to_plan_on(load_target(arguments.sources, false));
  const Fence fence = fence_from(node, arguments.plan);
  const Placement plan = place({node, fence, request_from(node, arguments.plan)});
  if (plan.reason == Reason::failed) throw Error("{}", plan.warnings.front());

  if (arguments.json) {
    print_json(plan_json(node, plan));
  } else if (arguments.plan.mask) {
    print_line(cpu_bind_argument(plan));
  } else {
    draw_node(node, fence.cpus.step, plan);
    print_line("");
    print_tasks(node, plan);
    for (const std::string& warning : plan.warnings) print_line("warning: " + warning, Tint::yellow);
  }
  return kClean;
}

}  // namespace pinfold
