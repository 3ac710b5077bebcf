/* Asks slurmctld for a job's --gres-flags, from srun or from a child of slurmstepd. libslurm may hang. */
#pragma once

#include "pinfold/abi.h"

enum pinfold_gres_flag pinfold_ask_gres_flag(uint32_t job_id);
