// Gathers what runs on this node and what Slurm gave it.
#include <algorithm>

#include "command/audit/audit.h"
#include "command/target/target_node.h"
#include "system/device_tree.h"

namespace pinfold {
namespace {

// A GPU that Slurm does not know is given to no job, so it shows wherever it can be opened.
void add_unlisted_gpus(std::vector<GresDevice>& devices, std::span<const PciGpu> gpus) {
  unsigned next_index = 0;
  for (const GresDevice& device : devices) {
    if (device.name == "gpu") next_index = std::max(next_index, device.index + 1);
  }
  for (const PciGpu& gpu : gpus) {
    for (const std::string& path : gpu.compute_files()) {
      const auto id = device_id(path);
      if (!id || std::ranges::count(devices, *id, &GresDevice::id) > 0) continue;
      // Under MIG a GPU's own file gives nothing without an instance's capabilities.
      const auto fences_instance = [&](const GresDevice& device) {
        return device.location.pci == gpu.location.pci && device.path.find("nvidia-cap") != std::string::npos;
      };
      if (std::ranges::any_of(devices, fences_instance)) continue;
      GresDevice& device = devices.emplace_back();
      device.path = path;
      device.id = *id;
      device.name = "gpu";
      device.location = gpu.location;
      device.index = next_index++;
    }
  }
}

std::optional<uid_t> user_of_tasks(const RunningJob& job) {
  for (const RunningStep& step : job.steps) {
    const auto task = std::ranges::find(step.processes, true, &RunningProcess::is_task);
    if (task != step.processes.end()) return task->user;
  }
  return std::nullopt;
}

}  // namespace

void gather_jobs(Audit& audit, const std::string& cgroup_root, const std::string& node,
                 const AskJobRecords& ask) {
  const JobSearch search = search_jobs(cgroup_root, node);
  audit.processes_hidden = search.partly_hidden;
  std::vector<std::uint32_t> ids;
  for (RunningJob& running : observe_jobs(search, cgroup_root, audit.devices)) {
    if (running.id) ids.push_back(*running.id);
    audit.jobs.push_back({std::move(running)});
  }

  const JobRecords records = ask(ids);
  std::map<uid_t, std::string> names;
  CpuSet cpus_of_jobs;
  for (AuditedJob& job : audit.jobs) {
    std::optional<uid_t> user = user_of_tasks(job.running);
    if (const auto record = records.find(job.running.id.value_or(0)); record != records.end()) {
      user = record->second.user;
      job.allocation = record->second.allocation;
      job.alias = record->second.alias;
      job.step_tres = record->second.step_tres;
    }
    if (user && !names.contains(*user)) names[*user] = user_name(*user);
    if (user) job.user = names[*user];
    cpus_of_jobs |= enforced_cpus(job.running).value_or(CpuSet());
  }
  audit.outsiders = find_outsiders(search, cpus_of_jobs);
}

Audit audit_this_node(const TargetNode& target) {
  const ConfiguredNode& configured = target.configured.value();
  const HostFacts& facts = target.facts;
  Audit audit{configured.config, target.machine(), {}};
  audit.devices = target.devices(audit.machine);
  audit.gpu_order_known = !facts.detected || facts.detected->from_slurmd;
  // Where neither slurmd nor the driver says which GPUs AutoDetect found, none can be called unlisted.
  if (audit.gpu_order_known || facts.detected->present) add_unlisted_gpus(audit.devices, facts.gpus);
  if (facts.slurmctld && !target.hwloc.offline_cpus().empty()) {
    audit.core_order_known = audit.machine.topology().cpus.size() == facts.slurmctld->geometry.threads();
  }

  const auto ask = [&](std::span<const std::uint32_t> jobs) {
    if (!facts.slurmctld) return JobRecords();  // it has just failed to answer
    return ask_job_records(target.slurm_conf, configured.node, facts.slurmctld->geometry.threads_per_core,
                           jobs);
  };
  gather_jobs(audit, rooted(configured.cgroup_root()), configured.node, ask);
  return audit;
}

}  // namespace pinfold
