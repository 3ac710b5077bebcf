/* A SPANK plugin that prints the cores that Slurm tells it, as mpibind reads them. */
#include <slurm/spank.h>
#include <stdio.h>

SPANK_PLUGIN(cores, 1)

int slurm_spank_task_init(spank_t spank, int count, char** arguments) {
  char* job = NULL;
  char* step = NULL;
  if (spank_get_item(spank, S_JOB_ALLOC_CORES, &job) || spank_get_item(spank, S_STEP_ALLOC_CORES, &step))
    return -1;
  return dprintf(1, "job_cores=%s step_cores=%s\n", job, step) < 0;
}
