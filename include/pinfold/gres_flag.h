/* Asks slurmctld for a job's --gres-flags, from srun or slurmstepd, and waits for up to two seconds. */
#pragma once

#include "pinfold/abi.h"

#ifdef __cplusplus
extern "C"
#endif
    enum pinfold_gres_flag
    pinfold_ask_gres_flag(uint32_t job_id);
