/* The part of the seam in abi.h by which slurmd learns where choose-cores puts a job. */
#pragma once

#include "pinfold/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a launch's credential says of its job on this node. */
struct pinfold_launch {
  uint32_t job_id;
  unsigned cores;        /* as slurmctld counts them */
  const bool* allocated; /* for each of those */
  bool own_core_spec;
  const struct pinfold_device* devices;
  size_t device_count;
};

/* Once the SPANK plugin has read plugstack.conf, which is after pinfold_daemon_start. */
void pinfold_daemon_settings(const struct pinfold_node* node);

/* False while each abstract core stands for itself, and choose-cores is off. */
bool pinfold_daemon_maps_cores(void);
/* Fills in the real core of each allocated one. False where the credential is to stay as it is. */
bool pinfold_daemon_claim(const struct pinfold_launch* launch, unsigned* real);

#ifdef __cplusplus
}
#endif
