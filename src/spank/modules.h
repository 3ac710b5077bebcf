/* The two modules that the SPANK plugin loads: one in slurmd, and one in slurmstepd. They record each step,
 * and place tasks where TaskPlugin lacks pinfold's. */
#pragma once

#include <slurm/spank.h>

#include "pinfold/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

struct pinfold_stepd_calls {
  /* As root, before the fork. It only gathers facts. */
  void (*prepare_step)(spank_t spank, const struct pinfold_command_line* command_line,
                       const struct pinfold_settings* settings);
  /* In each task of a step that was prepared, as the user. */
  void (*place_task)(spank_t spank);
  /* At a step's start, and after its last task. Only the first call of end_record counts. */
  void (*begin_record)(spank_t spank, const struct pinfold_command_line* command_line,
                       const struct pinfold_settings* settings, bool has_task_plugin);
  void (*end_record)(spank_t spank);
};

#pragma GCC visibility push(default)
/* For slurmd's start. It reads the hardware and leaves the survey in the spool. */
void pinfold_module_survey_node(void);
extern const struct pinfold_stepd_calls pinfold_module_stepd_calls;
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
