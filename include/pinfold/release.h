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
  bool gres_needs_whole_sockets;
};

/* A version is major << 16 | minor << 8 | micro. */
unsigned pinfold_built_for(void);
struct pinfold_release pinfold_release_of(unsigned version);

#ifdef __cplusplus
}
#endif
