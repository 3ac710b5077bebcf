/* Guesses whether the job of an srun or salloc has GRES, so that only such jobs cost a request to slurmctld.
 * SPANK does not say. */
#pragma once

#include <stdbool.h>

/* By this command's own options. */
bool asks_for_gres(void);

/* By those, or by the variables that Slurm sets for a job. */
bool job_has_gres(void);
