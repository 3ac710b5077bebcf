#include "inside/resources.h"

#include <unistd.h>

#include "place/placement.h"
#include "system/device_tree.h"
#include "system/hwloc.h"
#include "system/nic_states.h"

namespace pinfold {

Node node_in(Survey survey) {
  Node node{{}, Machine(std::move(survey.topology), survey.geometry, survey.numbering)};
  node.devices = std::move(survey.devices);
  return node;
}

void refresh(Node& node) {
  node.online = online_cpus();
  for (GresDevice& device : node.devices) device.id = device_id(device.path).value_or(DeviceId{});
}

// access() asks the device fence too, and wakes no driver. The capabilities of MIG can only be read.
Grants open_devices(const Node& node, int root) {
  Grants open;
  for (const GresDevice& device : node.devices) {
    const std::string path = root == AT_FDCWD ? device.path : "./" + device.path;
    open.push_back(!device.path.empty() && faccessat(root, path.c_str(), R_OK, 0) == 0);
  }
  return open;
}

std::optional<std::string> asked_options(const pinfold_command_line& command_line,
                                         const LookUpVariable& look_up) {
  if (command_line.options != nullptr) return command_line.options;
  const char* list = look_up(PINFOLD_OPTIONS_VARIABLE);
  if (list == nullptr || *list == '\0') return std::nullopt;
  return list;
}

void add_present_nics(const Node& node, unsigned options, PlacementRequest& request) {
  if ((options & PINFOLD_OPTION_NIC) == 0) return;
  request.nics.emplace();
  if ((options & PINFOLD_NIC_BY_NAME) == 0 && site_chooses_ucx_devices())
    request.user_variables.push_back({kUcxVariable, ""});
  request.nics = with_present_states(node.machine.topology().nics);
}

PlacementRequest own_request(const ProcessEnvironment& environment, const Node& node,
                             const std::optional<std::string>& options) {
  PlacementRequest request;
  request.asked_options = options;
  request.gpu_variables = gpu_variables_in(environment.look_up());
  request.user_variables = users_variables(environment.look_up());
  add_present_nics(node, options_in_effect(node, request).set, request);
  return request;
}

Fence imagine_fence(const Resources& resources, unsigned tasks, unsigned cpus_per_task) {
  Fence fence;
  fence.allocation.tasks = tasks;
  fence.allocation.cpus_per_task = cpus_per_task;
  fence.allocation.job_cores = fence.allocation.step_cores = resources.node.machine.cores_of(resources.cpus);
  fence.allocation.job_grants = fence.allocation.step_grants = resources.devices;
  fence.cpus = {resources.cpus, resources.cpus};
  fence.fences_cpus = true;
  fence.devices = {{resources.devices, {}}, {resources.devices, {}}};
  fence.tasks = plan_task_fences(resources.node, fence, {});
  return fence;
}

Fence fence_of_bound_tasks(const Node& node, const CpuSet& cpus, std::span<const TaskBinding> tasks,
                           unsigned cpus_per_task) {
  Grants of_step(node.devices.size());
  std::vector<Grants> of_tasks;
  for (const TaskBinding& task : tasks) {
    of_tasks.push_back(task.devices);
    for (std::size_t file = 0; file < of_step.size(); ++file)
      of_step[file] = of_step[file] || task.devices[file];
  }
  Fence fence = imagine_fence({node, cpus, of_step, {}}, static_cast<unsigned>(tasks.size()), cpus_per_task);
  for (const TaskBinding& task : tasks) fence.masks.push_back(task.cpus);
  fence.tasks = plan_task_fences(node, fence, of_tasks);
  return fence;
}

}  // namespace pinfold
