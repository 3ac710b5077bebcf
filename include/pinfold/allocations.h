/* For `pinfold audit`: what slurmctld gave the jobs of one node, from its records rather than from any text
 * that a job's name could imitate. libslurm may exit or hang, so these are for a child process, and print
 * their answer. No text of a user's is among what they print. Each returns false where slurmctld did not
 * answer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A line for each job that holds a part of the node, and perhaps for more than those asked for:
 *   job=12 user=1000 alias=10_2 cpus=4 memory=80 cores=0,1, gres=gpu:1(IDX:3)
 * `alias` is there for a part of an array or of a heterogeneous job. `gres` is absent where it is unknown.
 * All from `cpus` on is absent in a build without Slurm's source tree, which alone declares that record. */
bool pinfold_print_allocations(const char* config_path, const char* node, const uint32_t* jobs, size_t count);

/* A line for each step that srun started in these jobs, with what it has on all of its nodes together:
 *   job=12 step=0 tres=cpu=4,mem=80M,node=1 */
bool pinfold_print_steps(const char* config_path, const uint32_t* jobs, size_t count);

#ifdef __cplusplus
}
#endif
