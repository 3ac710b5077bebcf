// Gathers what runs on this node and what Slurm gave it.
#include "command/audit/audit.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include "system/device_tree.h"

namespace pinfold {
namespace {

// Slurm numbers each kind in the order of gres.conf.
std::optional<Grants> granted_devices(const Site& site, std::span<const GresDevice> devices,
                                      const Allocation& allocation) {
  if (!allocation.gres_known) return std::nullopt;
  Grants grants;
  std::map<std::string, unsigned> next_index;
  for (const GresLine& line : site.gres) {
    unsigned& next = next_index[line.name];
    const auto held = allocation.gres.find(line.name);
    for (unsigned file = 0; file < line.files.size(); ++file) {
      grants.push_back(held != allocation.gres.end() &&
                       held->second.has(next + (line.multiple_files ? 0 : file)));
    }
    next += line.count();
  }
  // AutoDetect numbers the GPUs in an order of its own, so only "none" is certain.
  const bool certain = !site.autodetects || !allocation.gres.contains("gpu");
  grants.resize(devices.size());
  return certain ? std::optional(grants) : std::nullopt;
}

bool has_leftovers(const RunningJob& job) {
  return job.steps.empty() || !std::ranges::all_of(job.steps, &RunningStep::has_stepd);
}

}  // namespace

Audit audit_this_node(const Subject& subject) {
  const Site& site = subject.site.value();
  Audit audit{site.config, subject.machine(), {}, {}};
  audit.devices = subject.devices(audit.machine);
  // A GPU that gres.conf leaves out is granted to no job, so it shows wherever it can be opened.
  for (const Gpu& gpu : unlisted_gpus(subject.facts.gpus, audit.devices)) {
    if (const auto id = device_id(gpu.file)) {
      audit.devices.push_back({gpu.file, *id, "gpu", 0, {}, gpu.location});
    }
  }

  std::vector<RunningJob> jobs = observe_jobs(site, audit.devices);
  if (std::ranges::any_of(jobs, has_leftovers)) {
    // A step that is just starting or ending looks like a leftover, but not twice.
    std::this_thread::sleep_for(std::chrono::seconds(1));
    const std::vector<RunningJob> before = std::exchange(jobs, observe_jobs(site, audit.devices));
    std::erase_if(jobs, [&](RunningJob& job) {
      const auto earlier = std::ranges::find(before, job.cgroup, &RunningJob::cgroup);
      if (earlier != before.end() && has_leftovers(*earlier)) return false;
      std::erase_if(job.steps, [](const RunningStep& step) { return !step.has_stepd; });
      return job.steps.empty();
    });
  }
  for (RunningJob& running : jobs) {
    AuditedJob& job = audit.jobs.emplace_back(AuditedJob{std::move(running), {}, {}});
    if (!job.running.id || !subject.facts.slurmctld) continue;
    job.allocation = ask_allocation(subject.slurm_conf, *job.running.id, site.node,
                                    subject.facts.slurmctld->geometry.threads_per_core);
    if (job.allocation) job.granted = granted_devices(site, audit.devices, *job.allocation);
  }
  return audit;
}

}  // namespace pinfold
