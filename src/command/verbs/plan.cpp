// pinfold plan: the plugin's own planner, on a step that exists only on the command line.
#include <algorithm>

#include "command/run/imagined_step.h"
#include "command/verbs/plan_drawing.h"
#include "command/verbs/verbs.h"
#include "fence/masks.h"
#include "place/gpu_shares.h"
#include "place/visible_gpus.h"
#include "report/binding.h"
#include "system/nic_states.h"

namespace pinfold {
namespace {

CoreSet step_cores(const TargetNode& target, const Machine& machine, const PlanOptions& options) {
  const CoreSet all = machine.all_cores();
  if (!options.cores) return all - target.reserved_cores(machine);
  CoreSet cores = CoreSet::parse(*options.cores);
  if (cores.empty() || !cores.within(all)) {
    throw Error("there are no cores {}: the node has {}", cores.empty() ? "''" : (cores - all).list(),
                all.list());
  }
  return cores;
}

Resources resources_to_plan_on(const Arguments& arguments) {
  if (arguments.plan.here) {
    const ProcessEnvironment environment = own_environment();
    if (environment.has("SLURM_JOB_ID") && !environment.has("SLURMD_NODENAME")) {
      throw Error(
          "this shell is outside the CPUs and GPUs of its job: use 'srun -n1 --whole pinfold plan --here'");
    }
    Resources own = own_resources(environment, arguments.sources);
    own.devices = visible_devices(own.node.devices, own.devices, environment.look_up());
    return own;
  }
  const TargetNode target = load_target(arguments.sources, false);
  Resources resources = resources_of(target);
  const Machine& machine = resources.node.machine;
  resources.cpus = machine.cpus_of(step_cores(target, machine, arguments.plan));
  return resources;
}

PlacementRequest request_from(const Resources& resources, const Arguments& arguments) {
  const PlanOptions& options = arguments.plan;
  PlacementRequest request;
  request.asked_options = options.pinfold_options;
  request.gpu_variables = resources.gpu_variables;
  if (arguments.sources.live()) request.nics = with_present_states(resources.node.machine.topology().nics);
  if (options.here) request = own_request(own_environment(), resources.node, options.pinfold_options);
  request.gave_cpus_per_task = options.cpus_per_task != 0;
  request.threads_per_core = options.threads_per_core;
  return request;
}

// Empty where a smaller -c would not help.
std::string hint_for(const FencedStep& step, const Placement& plan) {
  const auto size = find_nearer_size(step, plan);
  if (!size) return "";
  return message("with -c {}, every task is on the {} of its GPUs", size->cpus_per_task,
                 size->nearness == Nearness::socket ? "socket" : "NUMA node");
}

std::vector<unsigned> numa_nodes_of(const FencedStep& step, const Placement& plan) {
  std::vector<unsigned> nodes;
  for (const TaskPlacement& task : plan.tasks) nodes.push_back(main_numa_node(step, task));
  return nodes;
}

std::string cpu_bind_argument(const Placement& plan) {
  return "--cpu-bind=mask_cpu:" + print_masks(plan.masks());
}

// What is shown of one task.
struct TaskRow {
  std::vector<std::size_t> gpu_numbers;  // as its runtime counts them
  std::vector<std::string> gpu_addresses;
  std::vector<std::string> gpu_files;
  std::vector<std::string> nic_names;
  std::vector<std::string> nic_addresses;
  std::vector<unsigned> memory_nodes;
  const char* nearness = "none";
};

std::vector<TaskRow> rows_of(const FencedStep& step, const Placement& plan) {
  const Node& node = step.node;
  const Proximities proximities = judge_tasks(node, plan.tasks);
  const std::vector<Gres> gpus =
      gpus_in_runtime_order(node.devices, step.grants(), step.request.gpu_variables);
  std::vector<TaskRow> rows;
  for (const TaskPlacement& task : plan.tasks) {
    TaskRow& row = rows.emplace_back();
    for (std::size_t at = 0; at < gpus.size(); ++at) {
      if (!gpus[at].granted(task.target_devices)) continue;
      row.gpu_numbers.push_back(at);
      const GresDevice& device = gpus[at].device(node.devices);
      row.gpu_addresses.push_back(device.location.pci);
      if (!device.path.empty()) row.gpu_files.push_back(device.path);
    }
    for (const std::size_t at : task.nics) {
      const Nic& nic = step.nics()[at];
      row.nic_names.push_back(nic_name(nic));
      row.nic_addresses.push_back(nic.pci.address);
    }
    if (task.memory_node) row.memory_nodes.push_back(*task.memory_node);
    if (const auto& proximity = proximities[rows.size() - 1])
      row.nearness = nearness_name(proximity->nearness);
  }
  return rows;
}

Json plan_json(const FencedStep& step, const Placement& plan) {
  const Node& node = step.node;
  const std::vector<TaskRow> rows = rows_of(step, plan);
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
                     {"memory_nodes", row.memory_nodes},
                     {"environment", environment}});
  }
  return {{"tasks", tasks},
          {"cpu_bind", cpu_bind_argument(plan)},
          {"warnings", plan.warnings},
          {"hint", hint_for(step, plan)}};
}

// A topology has no device files, so those would be guesses.
void print_tasks(const FencedStep& step, const Placement& plan, bool knows_files) {
  const auto cell = [](const auto& items) { return items.empty() ? std::string("-") : join(items, ","); };
  const std::vector<TaskRow> rows = rows_of(step, plan);
  std::vector<std::array<std::string, 6>> table{
      {"task", "kernel CPUs", "GPUs", "nearness", "NICs", "memory on"}};
  for (std::size_t rank = 0; rank < rows.size(); ++rank) {
    const TaskPlacement& task = plan.tasks[rank];
    const TaskRow& row = rows[rank];
    const std::string nearness = row.gpu_numbers.empty() ? "-" : row.nearness;
    std::string gpus = cell(row.gpu_numbers);
    if (knows_files && !row.gpu_files.empty()) gpus += formatted(" ({})", cell(row.gpu_files));
    table.push_back({std::to_string(rank), task.cpus.list(), gpus, nearness, cell(row.nic_names),
                     cell(row.memory_nodes)});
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
  const PlanOptions& options = arguments.plan;
  const Resources resources = resources_to_plan_on(arguments);
  const auto gpus = static_cast<unsigned>(granted_gres(resources.node.devices, resources.devices).size());
  const unsigned tasks = options.tasks != 0 ? options.tasks : std::max(1U, gpus);
  const Fence fence = imagine_fence(resources, tasks, std::max(1U, options.cpus_per_task));
  const PlacementRequest request = request_from(resources, arguments);
  const FencedStep step{resources.node, fence, request};
  const Placement plan = place_or_throw(step);

  if (arguments.json) {
    print_json(plan_json(step, plan));
  } else if (options.mask || options.numa_nodes) {
    print_line(options.mask ? cpu_bind_argument(plan) : join(numa_nodes_of(step, plan), " "));
    std::ranges::for_each(plan.warnings, print_warning);
  } else {
    draw_node(step, plan);
    print_line("");
    print_tasks(step, plan, arguments.sources.topology.empty());
    for (const std::string& warning : plan.warnings) print_line("warning: " + warning, Tint::yellow);
    if (const std::string hint = hint_for(step, plan); !hint.empty()) print_line("hint: " + hint);
  }
  return kClean;
}

}  // namespace pinfold
