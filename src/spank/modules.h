/* What the SPANK plugin loads: one file for slurmd, and one for slurmstepd. They place tasks where TaskPlugin
 * lacks pinfold's, and record each step. */
#pragma once

#include <slurm/spank.h>

#include "pinfold/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* In slurmd, at its start. Reads the hardware and leaves it in the spool. */
void survey_node(void);
/* In slurmstepd, as root and before the fork. It only gathers facts. */
void prepare_step(spank_t spank, const struct pinfold_command_line* command_line,
                  const struct pinfold_settings* settings);
/* In each task, as the user. It does nothing unless the step was prepared. */
void place_task(spank_t spank);

/* In slurmstepd, at a step's start and after its last task. Only the first call at the end counts. */
void begin_record(spank_t spank, const struct pinfold_command_line* command_line,
                  const struct pinfold_settings* settings, bool has_task_plugin);
void end_record(spank_t spank);

/* The modules' side of those. */
#pragma GCC visibility push(default)
__typeof__(survey_node) pinfold_module_survey_node;
__typeof__(prepare_step) pinfold_module_prepare_step;
__typeof__(place_task) pinfold_module_place_task;
__typeof__(begin_record) pinfold_module_begin_record;
__typeof__(end_record) pinfold_module_end_record;
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
