/* What differs between Slurm's releases, for the plugin and the command alike. Needs no internal header. */
#include <slurm/slurm_version.h>

#include "pinfold/release.h"

unsigned pinfold_built_for(void) { return SLURM_VERSION_NUMBER; }

struct pinfold_release pinfold_release_of(unsigned version) {
  return (struct pinfold_release){
      .drops_efficiency_cores = version >= SLURM_VERSION_NUM(23, 2, 0),
      .skips_unused_threads = version >= SLURM_VERSION_NUM(23, 11, 0),
      .limits_need_scheduling = version >= SLURM_VERSION_NUM(23, 2, 0),
      .slurmctld_keeps_reservation = version < SLURM_VERSION_NUM(23, 11, 0),
      .reconfigures_in_place = version < SLURM_VERSION_NUM(23, 11, 0),
      .gres_needs_known_cores = version >= SLURM_VERSION_NUM(23, 2, 0),
      .gres_needs_whole_sockets = version >= SLURM_VERSION_NUM(24, 11, 0),
      .gres_needs_one_socket = version >= SLURM_VERSION_NUM(25, 11, 0),
      .records_each_shared_gpu = version >= SLURM_VERSION_NUM(23, 11, 0),
      .redraws_sockets = version < SLURM_VERSION_NUM(25, 11, 0),
      .cpus_may_count_sockets = version >= SLURM_VERSION_NUM(23, 2, 0),
      .selects_cores_by_default = version >= SLURM_VERSION_NUM(23, 11, 0),
      .none_cancels_task_plugins = version >= SLURM_VERSION_NUM(23, 11, 0),
      .host_ranges_take_suffix = version >= SLURM_VERSION_NUM(23, 11, 0),
      .version = version,
  };
}
