#include "job_gres.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pinfold/abi.h"

static bool starts_with(const char* text, const char* start) {
  return strncmp(text, start, strlen(start)) == 0;
}

bool asks_for_gres(void) {
  FILE* command_line = fopen("/proc/self/cmdline", "re");
  if (!command_line) return false;
  bool asks = false;
  char* argument = NULL;
  size_t size = 0;
  while (!asks && getdelim(&argument, &size, '\0', command_line) > 0) {
    asks = starts_with(argument, "--gres") || starts_with(argument, "--gpus") ||
           starts_with(argument, "-G") || strstr(argument, "gres/");
  }
  free(argument);
  (void)fclose(command_line);
  return asks;
}

bool job_has_gres(void) {
  const char* const names[] = {"SLURM_GPUS_ON_NODE",      "SLURM_SHARDS_ON_NODE", "SLURM_GPUS",
                               "SLURM_GPUS_PER_NODE",     "SLURM_GPUS_PER_TASK",  "SLURM_GRES",
                               PINFOLD_GRES_FLAG_VARIABLE};
  for (size_t at = 0; at < sizeof names / sizeof *names; at++) {
    if (getenv(names[at])) return true;
  }
  return asks_for_gres();
}
