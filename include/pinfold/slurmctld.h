/* Requests to slurmctld. libslurm may hang or exit, so all but the first are for a child process. */
#pragma once

#include "pinfold/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* For srun and slurmstepd: a job's --gres-flags. It waits for up to two seconds. */
enum pinfold_gres_flag pinfold_ask_gres_flag(uint32_t job_id);

/* The one way in which the plugin and the command drain a node. It keeps an admin's own state and reason. */
enum pinfold_drain_result { PINFOLD_NOT_DRAINED, PINFOLD_DRAINED, PINFOLD_OUT_OF_SERVICE };
enum pinfold_drain_result pinfold_drain(const char* node_name, const char* reason);

/* These two print fields of slurmctld's records and no user's text, so a job's name cannot imitate them. Each
 * makes one request, and needs slurm_init to have been called. */

/* " user=1000 alias=10_2 cpus=4 memory=80 cores=0,1, gres=gpu:1(IDX:3)", or nothing for a job that has ended
 * or is hidden. The fields from `cpus` on need Slurm's source tree. False where slurmctld did not answer. */
bool pinfold_print_allocation(const char* node, uint32_t job_id);
/* " step_0=cpu=4,mem=80M,node=1" for each step, with what it has on all of its nodes together. */
void pinfold_print_steps(uint32_t job_id);

#ifdef __cplusplus
}
#endif
