// Gathers what runs on this node and what Slurm gave it.
#include <algorithm>

#include "command/audit/audit.h"
#include "spool/core_file.h"
#include "spool/notes.h"
#include "spool/slurmd_state.h"
#include "system/root.h"

namespace pinfold {
namespace {

constexpr const char* kJobsTopic = "jobs";

// The key under which slurmctld's answer is noted. It changes when the answer may have: a requeued job keeps
// its id but has new slurmstepds, and a resized one has another fence.
std::string run_of(const RunningJob& job) {
  const Enforced fence = widest_fence(job.steps);
  std::string devices;
  for (const bool opens : fence.devices.value_or(Grants())) devices += opens ? '1' : '0';
  return formatted("{} {} {} {} {}", job.label(), job.first_stepd_start, fence.cpus.value_or(CpuSet()).list(),
                   fence.memory.value_or(0), devices);
}

std::optional<uid_t> owner_of(const AuditedJob& job) {
  if (const auto user = value_after(job.answer, "user=", ' ')) return to_number<uid_t>(*user);
  for (const RunningStep& step : job.running.steps) {
    const auto task = std::ranges::find(step.processes, true, &RunningProcess::is_task);
    if (task != step.processes.end()) return task->user;
  }
  return std::nullopt;
}

std::optional<CorePairs> listed_pairs(const AuditedJob& job, const CoreLedger& ledger) {
  if (!job.allocation || !job.running.id) return std::nullopt;
  const JobCores* listed = ledger.find(*job.running.id, job.allocation->cores);
  return listed == nullptr ? std::nullopt : std::optional(listed->pairs);
}

void read_environments(RunningJob& job) {
  for (RunningStep& step : job.steps) {
    for (RunningProcess& process : step.processes) {
      process.environment = first_environment_of(process.pid).value_or(ProcessEnvironment());
    }
  }
}

// From 0.2.0, the plugin in slurmd always writes a ledger.
bool should_have_ledger(const ConfiguredNode& configured) {
  const auto state = read_slurmd_state(configured.spool());
  return state ? !state->version.empty() : configured.has_task_plugin("task/cgroup_pinfold");
}

}  // namespace

void add_answers(std::vector<AuditedJob>& jobs, const AskAboutJobs& ask, const Spool* spool) {
  const Notes noted = spool == nullptr ? Notes() : read_notes(*spool, kJobsTopic, boot_id());
  std::vector<std::uint32_t> new_jobs;
  for (AuditedJob& job : jobs) {
    const auto known = noted.find(run_of(job.running));
    if (known != noted.end()) job.answer = known->second;
    if (known == noted.end() && job.running.id) new_jobs.push_back(*job.running.id);
  }
  const JobAnswers answers = new_jobs.empty() ? JobAnswers() : ask(new_jobs);
  Notes current;
  for (AuditedJob& job : jobs) {
    if (const auto fresh = answers.find(job.running.id.value_or(0)); fresh != answers.end())
      job.answer = fresh->second;
    if (!job.answer.empty()) current[run_of(job.running)] = job.answer;
    job.allocation = allocation_in(job.answer);
    if (const auto owner = owner_of(job)) job.user = user_name(*owner);
  }
  if (spool != nullptr && current != noted) try_to_write_notes(*spool, kJobsTopic, boot_id(), current);
}

Audit audit_this_node(const TargetNode& target, Depth depth) {
  const ConfiguredNode& configured = target.configured.value();
  const HostFacts& facts = target.facts;
  const Machine machine = target.machine();
  std::vector<GresDevice> devices = target.devices(machine);
  const bool gpu_order_known = !facts.detected || facts.detected->from_slurmd;
  // A GPU that Slurm does not know belongs to no job, so it is reported for each job that can open it. But no
  // GPU can be called unknown to Slurm if neither slurmd nor the driver says what AutoDetect found.
  if (gpu_order_known || facts.detected->present) target.add_unlisted_gpus(devices);
  Audit audit{configured.config, machine, std::move(devices), {}, {}, gpu_order_known};

  const std::string cgroup_root = rooted(configured.cgroup_root());
  const JobSearch search = search_jobs(cgroup_root, configured.node);
  // The ledger is read after the search and before the last look at each process, so it lists every job that
  // is audited.
  const Spool spool = configured.spool();
  const std::optional<CoreLedger> ledger = read_running_ledger(spool);
  audit.processes_hidden = search.partly_hidden;
  CpuSet cpus_of_jobs;
  for (RunningJob& running : observe_jobs(search, cgroup_root, audit.devices)) {
    cpus_of_jobs |= widest_fence(running.steps).cpus.value_or(CpuSet());
    audit.jobs.push_back({std::move(running)});
  }
  if (depth == Depth::full) audit.outsiders = find_outsiders(search, cpus_of_jobs);

  const std::optional<SlurmctldNode>& record = facts.slurmctld;
  audit.slurmctld_answered = record.has_value();
  if (record) audit.gpus_in_use = gpus_in_use(record->gres_used);
  if (!target.hwloc.offline_cpus().empty()) {
    const Geometry& counted = record ? record->geometry : configured.config.geometry;
    audit.core_order_known = machine.topology().cpus.size() == counted.threads();
  }
  const auto ask = [&](std::span<const std::uint32_t> jobs) {
    if (!record) return JobAnswers();
    const auto answers = ask_about_jobs(target.slurm_conf, configured.node, record->geometry.threads_per_core,
                                        jobs, depth == Depth::full);
    audit.slurmctld_answered = answers.has_value();
    return answers.value_or(JobAnswers());
  };
  add_answers(audit.jobs, ask, depth == Depth::routine ? &spool : nullptr);
  const bool may_have_moved = should_have_ledger(configured) && (!ledger || !ledger->roll_back_is_safe());
  for (AuditedJob& job : audit.jobs) {
    job.pairs = ledger ? listed_pairs(job, *ledger) : std::nullopt;
    if (!job.pairs && !may_have_moved) job.pairs.emplace();
    if (allocated_gpu_count(job) > 1U) read_environments(job.running);
  }
  return audit;
}

std::vector<Holding> find_holdings(const TargetNode& target) {
  const Audit audit = audit_this_node(target, Depth::routine);
  const CgroupConfig& constrains = audit.config.cgroup;
  std::vector<Holding> holdings;
  for (const AuditedJob& job : audit.jobs) {
    if (!job.running.id || std::ranges::none_of(job.running.steps, &RunningStep::has_stepd)) continue;
    const Enforced fence = widest_fence(job.running.steps);
    auto cpus = allocated_cpus(audit, job);
    if (!cpus && constrains.constrain_cores) cpus = fence.cpus;
    auto devices = held_devices(audit, job);
    if (!job.allocation && constrains.constrain_devices) devices = fence.devices;
    holdings.push_back({*job.running.id, job.user, audit.machine.cores_of(cpus.value_or(CpuSet())),
                        paths_of(audit, devices.value_or(Grants()))});
  }
  return holdings;
}

}  // namespace pinfold
