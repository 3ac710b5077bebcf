#include "plugin/placing/gather_request.h"

#include "plugin/host/host.h"
#include "plugin/host/slurm_node.h"

namespace pinfold {
namespace {

// Under allow-task-sharing Slurm counts the step's devices from 0, and then looks up Cores= under those
// numbers. Where that gives another device's Cores=, its choice is not the one that it tells the shim.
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

void gather_variables(const pinfold_host& host, PlacementRequest& request) {
  for (const char* name : kGpuVariables) {
    if (const char* value = host.gpu_variable(name)) request.gpu_variables.push_back({name, value});
  }
  for (const Precedence& precedence : kPrecedences) {
    if (host.job_variable(precedence.theirs) != nullptr)
      request.barred_variables.emplace_back(precedence.ours);
  }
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
  request.asked_cpu_bind = or_empty(step.asked_cpu_bind);
  request.asked_placement = step.asked_placement;
  request.asked_mem_bind = or_empty(step.asked_mem_bind);
  if (step.shares_devices && fence.allocation.device_binding != DeviceBinding::none) {
    request.named_devices = ask_named_devices(host, node, fence, step);
  }
  if (step.options.words != nullptr) request.asked_words = step.options.words;
  const bool needs_variables =
      request.asked_words || node.settings.default_words != 0 || step.options.show_binding;
  if (step.kind == PINFOLD_TASKS && needs_variables) gather_variables(host, request);
  return request;
}

StepName gather_name(const pinfold_host& host, const pinfold_step& step) {
  const std::string_view cgroup = step.v1_cgroup;
  StepName name{
      step.job_id, std::string(cgroup.substr(cgroup.rfind('_') + 1)), std::to_string(step.user_id), {}};
  if (step.user_name != nullptr) name.user = formatted("{} ({})", step.user_name, step.user_id);
  name.ranks.resize(std::max(1U, step.tasks));
  for (unsigned task = 0; task < step.tasks; ++task) name.ranks[task] = host.rank(task);
  return name;
}

}  // namespace pinfold
