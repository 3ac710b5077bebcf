#include "step_recorder.h"

#include <slurm/slurm.h>
#include <unistd.h>

#include <array>
#include <chrono>

#include "plugin/host/host.h"
#include "record/cgroup_usage.h"
#include "record/story.h"
#include "record/system_log.h"
#include "spool/core_file.h"
#include "step_facts.h"

namespace pinfold {
namespace {

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Empty where it is not set, or too long to be Slurm's.
std::string job_variable(spank_t spank, const char* name) {
  std::array<char, 1024> value{};
  return spank_getenv(spank, name, value.data(), value.size()) == ESPANK_SUCCESS ? value.data() : "";
}

std::string name_of_step(spank_t spank) {
  const auto step = ask_spank<std::uint32_t>(spank, S_JOB_STEPID);
  if (step == SLURM_BATCH_SCRIPT) return kBatchStep;
  if (step == SLURM_EXTERN_CONT) return kExternStep;
  return step == SLURM_INTERACTIVE_STEP ? "interactive" : std::to_string(step);
}

bool is_of_srun(const StepRecord& record) { return to_number<std::uint32_t>(record.step).has_value(); }

// The value of choose-cores that is in effect comes from slurmd's ledger. nics= is left out, since it could
// be longer than the rest of the record.
std::string settings_in_force(pinfold_settings settings, bool has_task_plugin, const Spool& spool) {
  CoreChoice choice = CoreChoice::off;
  if (has_task_plugin && !has_identity_mark(spool))
    choice = read_ledger(spool).value_or(CoreLedger()).in_effect;
  settings.core_choice = static_cast<pinfold_core_choice>(choice);
  settings.no_pairing = settings.no_pairing || !has_task_plugin;
  std::vector<std::string> arguments = settings_text(settings);
  std::erase_if(arguments, [](const std::string& argument) { return argument.starts_with("nics="); });
  return join(arguments, " ");
}

// A batch script shows the usage of the whole job, so its sruns show theirs only if they ask for it
// themselves.
bool is_to_show_usage(spank_t spank, const StepRecord& record, const pinfold_command_line& command_line,
                      const pinfold_settings& settings) {
  if (record.step == kBatchStep) spank_unsetenv(spank, "SLURM_SPANK__SLURM_SPANK_OPTION_pinfold_show_usage");
  if (record.step == kExternStep || ask_spank<std::uint32_t>(spank, S_JOB_NODEID) != 0) return false;
  if (command_line.show_usage != PINFOLD_AS_THE_SITE) return command_line.show_usage == PINFOLD_SHOWN;
  return settings.shows_usage && !(is_of_srun(record) && job_variable(spank, "ENVIRONMENT") == "BATCH");
}

// Slurm sets or unsets these variables itself.
IdSet<unsigned> gpus_of(spank_t spank, const StepRecord& record) try {
  if (record.step == kExternStep) return {};
  return IdSet<unsigned>::parse(
      job_variable(spank, is_of_srun(record) ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS"));
} catch (const Error&) {
  return {};
}

}  // namespace

StepRecorder::StepRecorder(spank_t spank, const pinfold_command_line& command_line,
                           const pinfold_settings& settings, bool has_task_plugin)
    : record_{ask_spank<std::uint32_t>(spank, S_JOB_ID), name_of_step(spank)},
      writes_record_(!settings.no_record),
      shows_usage_(is_to_show_usage(spank, record_, command_line, settings)) {
  const Spool spool = spool_of_slurmd();
  record_.start = seconds_now();
  record_.user = ask_spank<uid_t>(spank, S_JOB_UID);
  record_.node = spool.node;
  record_.cores = set_text(allocated_cores(spank, S_JOB_ALLOC_CORES));
  record_.task_plugin = has_task_plugin ? "pinfold" : "other";
  record_.settings = settings_in_force(settings, has_task_plugin, spool);
  if (const auto task = ask_spank<std::uint32_t>(spank, S_JOB_ARRAY_TASK_ID); task != NO_VAL) {
    record_.array_job = ask_spank<std::uint32_t>(spank, S_JOB_ARRAY_ID);
    record_.array_task = task;
  }
  if (spool.directory.empty()) return;
  if (std::optional<Survey> survey = read_any_survey(spool)) {
    cgroup_roots_ = survey->cgroup_roots;
    node_ = node_in(std::move(*survey));
  }
}

void StepRecorder::add_cores_and_gpus(spank_t spank) {
  record_.real_cores = set_text(allocated_cores(spank, S_JOB_ALLOC_CORES));
  const IdSet<unsigned> gpus = gpus_of(spank, record_);
  record_.gpus = set_text(gpus);
  if (!gpus.empty()) record_.nearness = Nearness::unknown;
  if (!node_) return;

  const CpuSet cpus = node_->machine.cpus_of(allocated_cores(spank, S_STEP_ALLOC_CORES));
  record_.cpus = cpus.size();
  Grants grants(node_->devices.size());
  for (const Gres& gpu : all_gpus(node_->devices)) {
    if (gpus.has(gpu.device(node_->devices).index)) gpu.grant(grants);
  }
  if (gpus.empty()) return;
  record_.nearness =
      Locality(node_->machine, node_->devices).judge(grants, cpus).value_or(Proximity()).nearness;
}

void StepRecorder::add_usage() {
  const CgroupUsage cgroups(Membership::of(getpid(), cgroup_roots_));
  const bool speaks_for_job = record_.step == kBatchStep || record_.step == kExternStep;
  record_.usage = speaks_for_job ? cgroups.of_job() : cgroups.of_step();
  if (record_.usage.oom_kills > 0U) record_.out_of_memory = cgroups.out_of_memory();
}

// Slurm sets some of these variables only once the tasks have started, and none for an extern step.
void StepRecorder::finish(spank_t spank) {
  record_.end = std::max(record_.start, seconds_now());
  if (record_.node.empty()) record_.node = job_variable(spank, "SLURMD_NODENAME");
  record_.name = job_variable(spank, "SLURM_JOB_NAME");
  if (record_.step != kExternStep)
    record_.restarts = to_number<unsigned>(job_variable(spank, "SLURM_RESTART_COUNT")).value_or(0);
  add_cores_and_gpus(spank);
  add_usage();

  if (shows_usage_) {
    tell_user(record_.node, usage_lines(record_));
  } else if (record_.out_of_memory) {
    tell_user(record_.node, {oom_line(record_)});
  }
  if (writes_record_) send_to_syslog(record_line(record_));
}

}  // namespace pinfold
