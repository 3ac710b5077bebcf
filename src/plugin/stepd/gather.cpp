#include "plugin/stepd/gather.h"

#include <algorithm>
#include <cstring>

#include "base/files.h"
#include "plan/masks.h"
#include "plugin/host/host.h"
#include "plugin/host/spool.h"
#include "system/device_tree.h"
#include "system/hwloc.h"

namespace pinfold {
namespace {

// Slurm's devices in Slurm's order. A driver that is loaded again may give its files new numbers.
void gather_devices(const pinfold_host& host, const std::vector<GresDevice>& surveyed, Node& node) {
  for (const pinfold_device& listed : slurm_devices(host, PINFOLD_NODE)) {
    GresDevice& device = node.devices.emplace_back();
    const auto known = std::ranges::find(surveyed, listed.path, &GresDevice::path);
    if (known != surveyed.end()) device = *known;
    device.path = listed.path;

    const DeviceId at_start{listed.block, listed.major, listed.minor};
    const DeviceId now = device_id(device.path).value_or(at_start);
    if (now != device.id) device.location = DeviceTree().locate(device.path, now);
    device.id = now;
    node.ids_at_start.push_back(at_start);
  }
}

void gather_cpus(const StepCgroups& cgroups, Node& node) {
  if (!node.config.cgroup.constrain_cores || cgroups.v1()) {
    node.online = online_cpus();
    return;
  }
  // Nearly always the jobs can have every CPU that slurmd saw, and one read shows it.
  const CpuSet for_jobs = cgroups.cpus_for_jobs();
  node.online = for_jobs;
  if (for_jobs == node.machine.topology().online) return;
  node.online = online_cpus();
  node.withheld = node.online - for_jobs;
}

Grants grants_in(std::span<const pinfold_device> devices) {
  Grants grants;
  for (const pinfold_device& device : devices) grants.push_back(device.allocated);
  return grants;
}

// Slurm reads these words in any case.
bool binds_by(const pinfold_step& step, const char* word) {
  return step.device_bind != nullptr && strcasestr(step.device_bind, word) != nullptr;
}

DeviceBinding device_binding(const pinfold_step& step, const StepRequest& request) {
  if (step.kind != PINFOLD_TASKS) return DeviceBinding::none;
  if (step.binds_closest || binds_by(step, "closest") || binds_by(step, "single"))
    return DeviceBinding::follows_cpus;
  if (step.device_bind == nullptr) return DeviceBinding::none;
  // --gpus-per-task prefers devices near the task's mask, which pinfold does not know here.
  if (request.cpu_bind_kind == PINFOLD_BIND_OTHER) return DeviceBinding::follows_cpus;
  return DeviceBinding::by_rank;
}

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

void ask_devices_by_rank(const pinfold_host& host, const Node& node, const pinfold_step& step,
                         StepRequest& request) {
  for (unsigned task = 0; !request.masks.empty() && task < request.tasks(); ++task) {
    host.choose_devices_from(task, request.masks[task % request.masks.size()].mask().c_str());
  }
  request.task_devices = ask_task_devices(host, request.tasks());
  if (!step.shares_devices) return;

  const bool can_tell = can_tell_named_devices(node, step, request.step_grants);
  for (unsigned task = 0; task < request.tasks(); ++task) {
    const pinfold_device* devices = nullptr;
    const std::size_t count = can_tell ? host.named_devices(task, &devices) : 0;
    request.task_devices[task].named = grants_in({devices, count});
  }
}

void gather_words(const pinfold_host& host, const pinfold_step& step, StepRequest& request) {
  if (step.words.asked != nullptr) request.asked_words = step.words.asked;
  request.site_words = step.words.sites;
  const bool may_need_them =
      request.asked_words || request.site_words != 0 || step.shows_binding || step.options.show_binding;
  if (step.kind != PINFOLD_TASKS || !may_need_them) return;
  for (const char* name : kGpuVariables) {
    if (const char* value = host.gpu_variable(name)) request.gpu_variables.push_back({name, value});
  }
  for (const Precedence& precedence : kPrecedences) {
    if (host.job_variable(precedence.theirs) != nullptr)
      request.barred_variables.emplace_back(precedence.ours);
  }
}

}  // namespace

// slurmd mends the file before each launch, but the extern step starts without a hook in slurmd.
Survey load_survey(const pinfold_host& host, const pinfold_node& node) {
  if (auto survey = read_survey(spool_of(node), survey_key(node))) return std::move(*survey);
  return make_survey(survey_topology(node), take_inventory(host, node));
}

Node gather_node(const pinfold_host& host, const pinfold_node& described, Survey survey,
                 const StepCgroups& cgroups) {
  const NodeConfig config = node_config(described);
  Node node{config, Machine(std::move(survey.topology), config.geometry, config.numbering)};
  node.slurmd_table = slurmd_table(described);
  node.cgroup_v1 = cgroups.v1();
  node.accounts_by_cgroup = described.accounts_by_cgroup;
  node.logs_devices = described.logs_devices;
  gather_cpus(cgroups, node);
  // This very process runs on some CPU, so the answer is wrong, and no reason to drain the node.
  if ((node.online - node.withheld).empty())
    throw Error("cannot read {}: {}", "the node's CPUs", "the list is empty");
  gather_devices(host, survey.devices, node);
  return node;
}

StepRequest gather_request(const pinfold_host& host, const Node& node, const pinfold_step& step) {
  StepRequest request;
  request.kind = step.kind;
  request.job_id = step.job_id;
  request.user = std::to_string(step.user_id);
  if (step.user_name != nullptr) request.user = formatted("{} ({})", step.user_name, step.user_id);
  const std::string_view cgroup = step.v1_cgroup;
  request.step_id = cgroup.substr(cgroup.rfind('_') + 1);
  request.job_cores = CoreSet::parse(or_empty(step.job_cores));
  request.step_cores = CoreSet::parse(or_empty(step.step_cores));
  request.slurmctld_cores = step.slurmctld_cores;
  request.own_core_spec = step.own_core_spec;
  request.job_memory_mib = step.job_memory_mib;
  request.step_memory_mib = step.step_memory_mib;
  request.job_grants = grants_in(slurm_devices(host, PINFOLD_JOB));
  if (step.kind == PINFOLD_TASKS) request.step_grants = grants_in(slurm_devices(host, PINFOLD_STEP));

  request.ranks.resize(std::max(1U, step.tasks));
  for (unsigned task = 0; task < step.tasks; ++task) request.ranks[task] = host.rank(task);
  request.cpus_per_task = std::max(1U, step.cpus_per_task);
  request.gave_cpus_per_task = step.gave_cpus_per_task;
  request.threads_per_core = step.threads_per_core;
  if (node.config.has_affinity_plugin && step.cpu_bind_kind != PINFOLD_UNBOUND) {
    request.masks = parse_masks(step.cpu_bind_kind, or_empty(step.cpu_bind));
    request.cpu_bind_kind = request.masks.empty() ? PINFOLD_BIND_OTHER : step.cpu_bind_kind;
  }

  request.asked_cpu_bind = or_empty(step.asked_cpu_bind);
  request.asked_placement = step.asked_placement;
  request.asked_mem_bind = or_empty(step.asked_mem_bind);
  gather_words(host, step, request);
  request.needs_task_cgroups = step.needs_task_cgroups;
  request.shows_binding = step.shows_binding;
  request.options = step.options;
  request.shares_devices = step.shares_devices;
  request.device_binding = device_binding(step, request);
  if (request.device_binding == DeviceBinding::by_rank) ask_devices_by_rank(host, node, step, request);
  return request;
}

std::vector<TaskDevices> ask_task_devices(const pinfold_host& host, unsigned tasks) {
  std::vector<TaskDevices> answers;
  answers.reserve(tasks);
  for (unsigned task = 0; task < tasks; ++task) {
    const Grants open = grants_in(slurm_devices(host, PINFOLD_TASK, task));
    answers.push_back({open, open});
  }
  return answers;
}

}  // namespace pinfold
