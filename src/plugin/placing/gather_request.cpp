#include "plugin/placing/gather_request.h"

#include "fence/masks.h"
#include "inside/resources.h"
#include "place/ranks.h"
#include "plugin/host/host.h"
#include "plugin/host/slurm_node.h"

namespace pinfold {
namespace {

constexpr const char* kMasksVariable = "SLURM_PINFOLD_MASKS";

// Under allow-task-sharing, Slurm numbers the step's devices from 0 and then looks up Cores= under those
// numbers. If that finds another device's Cores=, the devices that Slurm tells the shim differ from those in
// the task's variables.
bool can_tell_named_devices(const Node& node, const pinfold_step& step, const Grants& step_grants) {
  if (!binds_by(step, "per_task")) return true;
  std::size_t counted = 0;
  for (std::size_t at = 0; at < step_grants.size() && at < node.devices.size(); ++at) {
    if (!step_grants[at] || node.devices[at].name != "gpu") continue;
    while (node.devices[counted].name != "gpu") ++counted;
    if (node.devices[counted++].cores != node.devices[at].cores) return false;
  }
  return true;
}

// Where devices follow the CPUs, Slurm picks those for the variables in the task, after pinfold's last hook.
std::vector<Grants> ask_named_devices(const pinfold_host& host, const Node& node, const Fence& fence,
                                      const pinfold_step& step) {
  std::vector<Grants> named(fence.allocation.tasks);
  const bool by_rank = fence.allocation.device_binding == DeviceBinding::by_rank;
  if (!by_rank || !can_tell_named_devices(node, step, fence.devices.step.grants)) return named;
  for (unsigned task = 0; task < named.size(); ++task) {
    const pinfold_device* devices = nullptr;
    const std::size_t count = host.named_devices(task, &devices);
    named[task] = grants_in({devices, count});
  }
  return named;
}

std::string fingerprint_of(std::span<const CpuSet> masks) {
  std::size_t hash = 0;
  for (const CpuSet& mask : masks) hash = hash * 31 + std::hash<std::string>()(mask.mask());
  return std::to_string(hash);
}

// Slurm puts a step's masks into SLURM_CPU_BIND, which a nested srun takes for its --cpu-bind.
bool inherits_cpu_bind(const pinfold_host& host, const pinfold_step& step) {
  const char* outer = host.job_variable(kMasksVariable);
  if (outer == nullptr) return false;
  const auto kind = or_empty(step.asked_cpu_bind).starts_with("map") ? PINFOLD_BIND_CPUS : PINFOLD_BIND_MASKS;
  const std::vector<CpuSet> masks = parse_masks(kind, or_empty(host.job_variable("SLURM_CPU_BIND_LIST")));
  return !masks.empty() && fingerprint_of(masks) == outer;
}

}  // namespace

PlacementRequest gather_request(const pinfold_host& host, const Node& node, const Fence& fence,
                                const pinfold_step& step) {
  PlacementRequest request;
  request.gave_cpus_per_task = step.gave_cpus_per_task;
  request.threads_per_core = step.threads_per_core;
  if (node.config.has_affinity_plugin && step.cpu_bind_kind != PINFOLD_UNBOUND) {
    request.cpu_bind_kind = fence.masks.empty() ? PINFOLD_BIND_OTHER : step.cpu_bind_kind;
  }
  request.reserved_threads = step.reserved_threads;
  if (!inherits_cpu_bind(host, step)) request.asked_cpu_bind = or_empty(step.asked_cpu_bind);
  request.asked_placement = step.asked_placement;
  request.asked_mem_bind = or_empty(step.asked_mem_bind);
  if (step.shares_devices && fence.allocation.device_binding != DeviceBinding::none) {
    request.named_devices = ask_named_devices(host, node, fence, step);
  }
  request.asked_options = asked_options(step.command_line, host.job_variable);
  if (step.kind != PINFOLD_TASKS) return request;

  const bool has_options = request.asked_options || node.settings.default_options != 0;
  if (has_options) {
    request.user_variables = users_variables(host.job_variable);
    request.starts_workers = names_a_launcher(step.command);
    guarded([&] { add_present_nics(node, request.options(node.settings).set, request); });
  }
  if (has_options || step.command_line.show_binding || !request.named_devices.empty())
    request.gpu_variables = gpu_variables_in(host.gpu_variable);
  return request;
}

void mark_environment(const pinfold_host& host, std::span<const CpuSet> masks) {
  for (const Variable& variable : inherited_variables(host.job_variable))
    host.set_variable(variable.name.c_str(), nullptr);
  host.set_variable(PINFOLD_SET_VARIABLE, nullptr);
  if (!masks.empty()) host.set_variable(kMasksVariable, fingerprint_of(masks).c_str());
}

StepName gather_name(const pinfold_host& host, const pinfold_step& step) {
  StepName name{step.job_id, step.id, std::to_string(step.user_id), {}};
  if (step.user_name != nullptr) name.user = formatted("{} ({})", step.user_name, step.user_id);
  name.ranks.resize(std::max(1U, step.tasks));
  for (unsigned task = 0; task < step.tasks; ++task) name.ranks[task] = host.rank(task);
  return name;
}

}  // namespace pinfold
