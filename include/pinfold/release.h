/* What differs between the releases of Slurm. src/shim/release.c has the answers. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How one release of Slurm behaves. */
struct pinfold_release {
  bool drops_efficiency_cores;      /* unless allow_ecores is set */
  bool skips_unused_threads;        /* each core starts at a hardware core, whatever ThreadsPerCore says */
  bool limits_need_scheduling;      /* memory is limited only with CR_*Memory */
  bool slurmctld_keeps_reservation; /* across a reconfigure */
  bool reconfigures_in_place;       /* later releases start slurmd anew */
  bool gres_needs_known_cores;      /* a Cores= beyond the node makes it invalid, and is not just ignored */
  bool gres_needs_whole_sockets;    /* in Cores= */
  bool gres_needs_one_socket;       /* Cores= names one socket or all */
  bool records_each_shared_gpu;   /* with mps or shard, slurmctld reads each GPU's line even without Cores= */
  bool redraws_sockets;           /* slurmd reports the hardware's sockets if the cores add up */
  bool cpus_may_count_sockets;    /* CPUs= may equal Sockets= under a consumable-resource plugin */
  bool selects_cores_by_default;  /* SelectType defaults to cons_tres, not to linear */
  bool none_cancels_task_plugins; /* wherever it stands in TaskPlugin */
  bool host_ranges_take_suffix;   /* as in n[1-4]-ib */
  unsigned version;               /* for the command's table of config keys and values */
};

/* A version is major << 16 | minor << 8 | micro. */
unsigned pinfold_built_for(void);
struct pinfold_release pinfold_release_of(unsigned version);

#ifdef __cplusplus
}
#endif
