#include "coremap/ledger.h"

#include <algorithm>

namespace pinfold {

std::pair<CoreChoice, std::string> allowed_core_choice(CoreChoice setting, const CoreChoiceLimits& limits) {
  if (setting == CoreChoice::off) return {setting, ""};
  if (!limits.constrains_cores) {
    return {CoreChoice::off,
            message("without ConstrainCores=yes, the kernel cannot tell which cores are in use")};
  }
  if (limits.affinity_runs_first) {
    return {
        CoreChoice::off,
        message(
            "task/affinity comes first in TaskPlugin, so it would bind tasks before their cores are chosen")};
  }
  if (!limits.has_whole_cores) {
    return {CoreChoice::off, message("the node line does not describe this machine's sockets and cores")};
  }
  if (setting == CoreChoice::node && (limits.schedules_sockets || limits.enforces_binding_by_default)) {
    const char* parameter = limits.schedules_sockets ? "CR_Socket" : "ENFORCE_BINDING_GRES";
    return {CoreChoice::socket,
            message("under {}, jobs must stay on the sockets that slurmctld gave them", parameter)};
  }
  return {setting, ""};
}

const JobCores* CoreLedger::find(std::uint32_t job_id, const CoreSet& abstract) const {
  const auto found = std::ranges::find_if(jobs, [&](const JobCores& job) {
    return job.job_id == job_id && abstract_cores(job.pairs) == abstract;
  });
  return found == jobs.end() ? nullptr : &*found;
}

std::set<std::uint32_t> CoreLedger::moved_jobs() const {
  std::set<std::uint32_t> ids;
  for (const JobCores& job : jobs) {
    if (!is_identity(job.pairs)) ids.insert(job.job_id);
  }
  return ids;
}

std::string job_cores_text(const JobCores& held) {
  std::string text = std::to_string(held.job_id) + ' ' + pairs_text(held.pairs) + ' ';
  for (const bool granted : held.grants) text += granted ? '1' : '0';
  if (held.grants.empty()) text += '-';
  return text;
}

JobCores parse_job_cores(std::span<const std::string_view> fields) {
  const auto job_id = fields.size() < 3 ? std::nullopt : to_number<std::uint32_t>(fields[0]);
  if (!job_id) throw Error("a job's record of its cores is damaged");
  JobCores held{*job_id, parse_pairs(fields[1])};
  for (const char digit : fields[2]) {
    if (digit != '-') held.grants.push_back(digit == '1');
  }
  return held;
}

}  // namespace pinfold
