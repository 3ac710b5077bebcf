/* Asks slurmctld for a job's --gres-flags. It needs only libslurm's public calls. */
#include "pinfold/slurmctld.h"
#include "pinfold/timeout.h"
#include "public_api.h"

enum { FLAG_TIMEOUT_MS = 2000 };

static unsigned char load_gres_flag(const void* wanted) {
  const uint32_t job_id = *(const uint32_t*)wanted;
  job_info_msg_t* jobs = NULL;
  if (load_job(&jobs, job_id, SHOW_ALL) != SLURM_SUCCESS) return PINFOLD_NO_ANSWER;
  enum pinfold_gres_flag flag = PINFOLD_NO_ANSWER;
  /* The id of an array or a heterogeneous job brings all of its parts. */
  for (uint32_t at = 0; at < jobs->record_count; at++) {
    const slurm_job_info_t* job = &jobs->job_array[at];
    if (job->job_id != job_id) continue;
    flag = job->bitflags & GRES_ENFORCE_BIND ? PINFOLD_ENFORCE_BINDING : PINFOLD_NO_FLAG;
    if (job->bitflags & GRES_DISABLE_BIND) flag = PINFOLD_DISABLE_BINDING;
  }
  slurm_free_job_info_msg(jobs);
  return flag;
}

enum pinfold_gres_flag pinfold_ask_gres_flag(uint32_t job_id) {
  return with_timeout(load_gres_flag, &job_id, FLAG_TIMEOUT_MS);
}
