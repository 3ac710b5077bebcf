/* Slurm's public headers, and one spelling for what its releases spell differently there. */
#pragma once

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>

#define SLURM_SINCE(major, minor) (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(major, minor, 0))

static inline int load_job(job_info_msg_t** answer, uint32_t job_id, uint16_t flags) {
#if SLURM_SINCE(26, 5)
  slurm_step_id_t wanted = SLURM_STEP_ID_INITIALIZER;
  wanted.job_id = job_id;
  return slurm_load_job(answer, wanted, flags);
#else
  return slurm_load_job(answer, job_id, flags);
#endif
}
