/* What the SPANK plugin loads where TaskPlugin lacks pinfold's: one file for slurmd, and one for slurmstepd.
 */
#pragma once

#include <slurm/spank.h>

#include "pinfold/abi.h"

/* slurmd sets these for itself, and each slurmstepd inherits them. No job's environment has a say. */
#define PINFOLD_SPOOL_VARIABLE "PINFOLD_SPOOL_DIRECTORY"
#define PINFOLD_NODE_VARIABLE "PINFOLD_NODE_NAME"

#ifdef __cplusplus
extern "C" {
#endif

/* In slurmd, at its start. Reads the hardware and leaves it in the spool. */
void survey_node(void);
/* In slurmstepd, as root and before the fork. It only gathers facts. */
void prepare_step(spank_t spank, const struct pinfold_options* options,
                  const struct pinfold_settings* settings);
/* In each task, as the user. It does nothing unless the step was prepared. */
void place_task(spank_t spank);

/* The modules' side of those three. */
#pragma GCC visibility push(default)
__typeof__(survey_node) pinfold_module_survey_node;
__typeof__(prepare_step) pinfold_module_prepare_step;
__typeof__(place_task) pinfold_module_place_task;
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
