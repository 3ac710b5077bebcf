#include "plugin/stepd/gather.h"

#include <algorithm>

#include "fence/masks.h"
#include "plugin/host/host.h"
#include "plugin/host/surveying.h"
#include "spool/step_records.h"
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

DeviceBinding device_binding(const pinfold_step& step, bool masks_are_unknown) {
  if (step.kind != PINFOLD_TASKS) return DeviceBinding::none;
  if (step.binds_closest || binds_by(step, "closest") || binds_by(step, "single"))
    return DeviceBinding::follows_cpus;
  if (step.device_bind == nullptr) return DeviceBinding::none;
  // --gpus-per-task prefers devices near the task's mask.
  return masks_are_unknown ? DeviceBinding::follows_cpus : DeviceBinding::by_rank;
}

}  // namespace

// slurmd checks the file before each launch, but the extern step starts without a hook in slurmd.
Survey load_survey(const pinfold_host& host, const pinfold_node& node) {
  if (auto survey = read_survey(spool_of(node), survey_key(node))) return std::move(*survey);
  return make_survey(node, survey_topology(node), list_slurm_gres(host, node));
}

Node gather_node(const pinfold_host& host, const pinfold_node& described, Survey survey,
                 const StepCgroups& cgroups) {
  const NodeConfig config = node_config(described);
  Node node{config, Machine(std::move(survey.topology), config.geometry, config.numbering)};
  node.slurmd_table = slurmd_table(described);
  node.settings = described.settings;
  node.cgroup_v1 = cgroups.v1();
  node.accounts_by_cgroup = described.accounts_by_cgroup;
  node.logs_devices = described.logs_devices;
  gather_cpus(cgroups, node);
  // An empty CPU list is impossible. Treat it as a read error, and do not drain.
  if ((node.online - node.withheld).empty())
    throw Error("the kernel's list of the node's CPUs reads as empty");
  gather_devices(host, survey.devices, node);
  return node;
}

StepAllocation gather_allocation(const pinfold_host& host, const Node& node, const pinfold_step& step) {
  StepAllocation allocation;
  allocation.kind = step.kind;
  allocation.tasks = std::max(1U, step.tasks);
  allocation.cpus_per_task = std::max(1U, step.cpus_per_task);
  allocation.job_cores = CoreSet::parse(or_empty(step.job_cores));
  allocation.step_cores = CoreSet::parse(or_empty(step.step_cores));
  allocation.slurmctld_cores = step.slurmctld_cores;
  allocation.own_core_spec = step.own_core_spec;
  const bool is_bound = node.config.has_affinity_plugin && step.cpu_bind_kind != PINFOLD_UNBOUND;
  if (is_bound) allocation.masks = parse_masks(step.cpu_bind_kind, or_empty(step.cpu_bind));
  allocation.user_named_cpus = or_empty(step.asked_cpu_bind).find("_cpu") != std::string_view::npos;
  allocation.job_memory_mib = step.job_memory_mib;
  allocation.step_memory_mib = step.step_memory_mib;

  allocation.job_grants = grants_in(slurm_devices(host, PINFOLD_JOB));
  if (step.kind == PINFOLD_TASKS) allocation.step_grants = grants_in(slurm_devices(host, PINFOLD_STEP));
  allocation.needs_task_cgroups = step.needs_task_cgroups;
  allocation.device_binding = device_binding(step, is_bound && allocation.masks.empty());
  return allocation;
}

void gather_task_grants(const pinfold_host& host, StepAllocation& allocation) {
  if (allocation.device_binding != DeviceBinding::by_rank) return;
  const std::vector<CpuSet>& masks = allocation.masks;
  for (unsigned task = 0; !masks.empty() && task < allocation.tasks; ++task) {
    host.choose_devices_from(task, masks[task % masks.size()].mask().c_str());
  }
  allocation.task_grants = ask_task_grants(host, allocation.tasks);
}

std::vector<Grants> ask_task_grants(const pinfold_host& host, unsigned tasks) {
  std::vector<Grants> grants;
  grants.reserve(tasks);
  for (unsigned task = 0; task < tasks; ++task)
    grants.push_back(grants_in(slurm_devices(host, PINFOLD_TASK, task)));
  return grants;
}

pinfold_gres_flag ask_gres_flag(const pinfold_host& host, const Spool& spool, std::uint32_t job_id) {
  return gres_flag_of_job(spool, job_id, or_empty(host.job_variable(PINFOLD_GRES_FLAG_VARIABLE)),
                          host.gres_flag);
}

}  // namespace pinfold
