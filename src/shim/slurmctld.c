/* The calls to slurmctld. */
#include "pinfold/slurmctld.h"
#include "pinfold/timeout.h"
#include "shim.h"

enum { DRAIN_TIMEOUT_MS = 10000 };

enum pinfold_gres_flag ask_gres_flag(void) { return pinfold_ask_gres_flag(this_step->step_id.job_id); }

static unsigned char drain_this_node(const void* reason) { return pinfold_drain(conf->node_name, reason); }

bool drain_node(const char* reason) {
  return with_timeout(drain_this_node, reason, DRAIN_TIMEOUT_MS) != PINFOLD_NOT_DRAINED;
}

/* OOMKillStep */
void end_step_everywhere(void) {
#if SLURM_SINCE(25, 11)
  if (this_step->oom_kill_step) slurm_terminate_job_step(&this_step->step_id);
#elif SLURM_SINCE(24, 11)
  if (this_step->oom_kill_step) {
    slurm_terminate_job_step(this_step->step_id.job_id, this_step->step_id.step_id);
  }
#endif
}
