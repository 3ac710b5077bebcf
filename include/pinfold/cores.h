/* The part of the seam in abi.h by which slurmd learns where choose-cores has put a job. */
#pragma once

#include "pinfold/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Tells slurmstepd on which cores task/affinity made a launch's masks: "ABSTRACT>REAL,..." or "-" for those
 * of slurmctld. slurmd replaces any value of the user's, and slurmstepd takes it away again. */
#define PINFOLD_MASK_CORES_VARIABLE "SLURM_PINFOLD_MASK_CORES"

/* Once the SPANK plugin has read plugstack.conf, which is after pinfold_daemon_start. */
void pinfold_daemon_settings(const struct pinfold_node* node);

/* False while each abstract core stands for itself, and choose-cores is off. */
bool pinfold_daemon_maps_cores(void);
/* If the job runs on the node, replaces each of its abstract cores, which are in order, by the real one. */
void pinfold_daemon_look_up(uint32_t job_id, unsigned* cores, size_t count);

#ifdef __cplusplus
}
#endif
