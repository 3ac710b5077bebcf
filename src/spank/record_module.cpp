// The calls of modules.h that record a step. Whatever fails here, the step goes on.
#include "modules.h"
#include "plugin/host/host.h"
#include "step_recorder.h"

namespace {

// Not destroyed at slurmstepd's exit, when other threads may still run.
pinfold::StepRecorder* recorder = nullptr;

void or_log(const auto& work) {
  pinfold::guarded(work, [](const std::exception& error) {
    slurm_info("pinfold: this step has no record: %s", pinfold::printable(error.what()).c_str());
  });
}

}  // namespace

void pinfold_module_begin_record(spank_t spank, const pinfold_command_line* command_line,
                                 const pinfold_settings* settings, bool has_task_plugin) {
  or_log([&] { recorder = new pinfold::StepRecorder(spank, *command_line, *settings, has_task_plugin); });
}

void pinfold_module_end_record(spank_t spank) {
  const std::unique_ptr<pinfold::StepRecorder> ending(std::exchange(recorder, nullptr));
  if (ending) or_log([&] { ending->finish(spank); });
}
