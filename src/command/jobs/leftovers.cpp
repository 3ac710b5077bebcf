#include "command/jobs/leftovers.h"

#include "command/jobs/job_search.h"
#include "system/root.h"

namespace pinfold {

std::vector<Leftover> find_leftovers(const ConfiguredNode& configured) {
  std::vector<Leftover> leftovers;
  const bool by_default = configured.slurm.value("ProctrackType").empty();
  if (!by_default && !configured.slurm.mentions("ProctrackType", "cgroup")) return leftovers;
  const JobSearch search = search_jobs(rooted(configured.cgroup_root()), configured.node);
  for (const auto& [job_name, job] : search.jobs) {
    for (const auto& [step_name, step] : job.steps) {
      if (step.has_stepd || step.pids.empty()) continue;
      leftovers.push_back({job.id, step_name, job.cgroup, {step.pids.begin(), step.pids.end()}});
    }
  }
  return leftovers;
}

std::string leftover_text(const Leftover& leftover) {
  const std::string job = leftover.job ? std::to_string(*leftover.job) : leftover.cgroup;
  const bool is_one = leftover.pids.size() == 1;
  return message("{} {} of step {} {} outlived its slurmstepd, on CPUs that other jobs may be given",
                 is_one ? "process" : "processes", join(leftover.pids, ","), job + "." + leftover.step,
                 is_one ? "has" : "have");
}

}  // namespace pinfold
