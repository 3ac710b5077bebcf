#include "step_facts.h"

#include <slurm/slurm.h>

#include <cstdlib>

#include "pinfold/slurmctld.h"
#include "place/placement.h"
#include "place/ranks.h"
#include "plugin/host/host.h"
#include "spool/step_records.h"

namespace pinfold {
namespace {

pinfold_step_kind kind_of(spank_t spank) {
  const auto step = ask_spank<std::uint32_t>(spank, S_JOB_STEPID);
  if (step == SLURM_BATCH_SCRIPT) return PINFOLD_BATCH;
  return step == SLURM_INTERACTIVE_STEP ? PINFOLD_INTERACTIVE : PINFOLD_TASKS;
}

// srun leaves its options in these variables. Once a task exists, Slurm's own choices have replaced them.
void add_options_of_srun(const ProcessEnvironment& environment, StepFacts& facts) {
  PlacementRequest& request = facts.request;
  request.gave_cpus_per_task = facts.cpus_per_task > 1 || environment.get("SLURM_CPUS_PER_TASK") == "1";
  request.threads_per_core = to_number<unsigned>(environment.get("SLURM_THREADS_PER_CORE")).value_or(0);
  request.asked_cpu_bind = environment.get("SLURM_CPU_BIND_TYPE");
  const std::string mem_bind = environment.get("SLURM_MEM_BIND_TYPE");
  request.asked_mem_bind = mem_bind.substr(0, mem_bind.find(':'));
  const bool names_numa_nodes = mem_bind == "rank" || mem_bind.ends_with(':');
  request.asked_placement =
      names_numa_nodes || environment.get("SLURM_DISTRIBUTION").find(':') != std::string::npos;
}

// A task cannot ask slurmctld, so it must be known now whether the planner will want the job's --gres-flags.
bool needs_gres_flag(const ProcessEnvironment& environment, const StepFacts& facts) {
  const unsigned gpus = to_number<unsigned>(environment.get("SLURM_GPUS_ON_NODE")).value_or(0);
  if (facts.kind != PINFOLD_TASKS)
    return gpus > 1 && asks_to_follow_workers(facts.node.settings, facts.request);
  return gpus > 0 && (options_in_effect(facts.node, facts.request).set & PINFOLD_OPTION_CPU) != 0;
}

}  // namespace

ProcessEnvironment environment_of(spank_t spank) {
  return environment_of(ask_spank<char**>(spank, S_JOB_ENV));
}

CoreSet allocated_cores(spank_t spank, spank_item_t item) {
  return CoreSet::parse(or_empty(ask_spank<char*>(spank, item)));
}

Spool spool_of_slurmd() {
  return {std::string(or_empty(std::getenv(PINFOLD_SPOOL_VARIABLE))),
          std::string(or_empty(std::getenv(PINFOLD_NODE_VARIABLE)))};
}

StepFacts gather_step_facts(spank_t spank, const pinfold_command_line& command_line,
                            const pinfold_settings& settings) {
  const Spool spool = spool_of_slurmd();
  std::optional<Survey> survey = spool.directory.empty() ? std::nullopt : read_any_survey(spool);
  if (!survey)
    throw Error("slurmd has left no survey for this release of pinfold; ask your admin to restart it");

  StepFacts facts{spool.node, node_in(std::move(*survey)), kind_of(spank)};
  Node& node = facts.node;
  refresh(node);
  node.settings = settings;
  node.settings.no_pairing = true;
  node.config.has_affinity_plugin = true;  // whoever has made them, the tasks' masks will be known
  facts.tasks = std::max(1U, ask_spank<std::uint32_t>(spank, S_JOB_LOCAL_TASK_COUNT));
  facts.cpus_per_task = std::max(1U, ask_spank<std::uint32_t>(spank, S_STEP_CPUS_PER_TASK));
  facts.job_cpus = node.machine.cpus_of(allocated_cores(spank, S_JOB_ALLOC_CORES));
  facts.step_cpus = node.machine.cpus_of(allocated_cores(spank, S_STEP_ALLOC_CORES));

  const ProcessEnvironment environment = environment_of(spank);
  facts.request = own_request(environment, node, asked_options(command_line, environment.look_up()));
  int count = 0;
  char** command = nullptr;
  spank_get_item(spank, S_JOB_ARGV, &count, &command);
  facts.request.starts_workers = names_a_launcher(command);
  if (facts.kind == PINFOLD_TASKS) add_options_of_srun(environment, facts);

  const auto job = ask_spank<std::uint32_t>(spank, S_JOB_ID);
  if (needs_gres_flag(environment, facts)) {
    const pinfold_gres_flag flag = gres_flag_of_job(spool, job, environment.get(PINFOLD_GRES_FLAG_VARIABLE),
                                                    [&] { return pinfold_ask_gres_flag(job); });
    facts.request.gres_flag = [flag] { return flag; };
  }
  if (settings.warns_of_remote_gpus) {
    update_job_memo(spool, job, [&](JobMemo& memo) {
      facts.warns_of_remote_gpus = std::exchange(memo.was_told_of_remote_gpus, 1) == 0;
    });
  }
  return facts;
}

}  // namespace pinfold
