/* What slurmctld gave a job on one node, from its records and not from text that a job's name could imitate.
 * libslurm may exit or hang, so these are for a child process that has called slurm_init. Each makes one
 * request and prints fields, with no user's text in them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* " user=1000 alias=10_2 cpus=4 memory=80 cores=0,1, gres=gpu:1(IDX:3)", or nothing for a job that has ended
 * or is hidden. The fields from `cpus` on need Slurm's source tree. False where slurmctld did not answer. */
bool pinfold_print_allocation(const char* node, uint32_t job_id);

/* " step_0=cpu=4,mem=80M,node=1" for each step, with what it has on all of its nodes together. */
void pinfold_print_steps(uint32_t job_id);

#ifdef __cplusplus
}
#endif
