// The calls of abi.h that slurmstepd makes. Here each exception becomes a refusal or a line in the log.
#include "plugin/host/host.h"
#include "plugin/stepd/step.h"

using namespace pinfold;

namespace {

// One for each slurmstepd, and not destroyed at its exit, when other threads may still be in a hook.
Step* the_step = nullptr;

bool or_refuse(const auto& work) {
  if (the_step == nullptr || the_step->refused()) return false;
  return guarded(work, [](const std::exception& cause) { the_step->refuse(cause); });
}

bool in_step(const auto& work) {
  return the_step != nullptr && or_log(the_step->host(), PINFOLD_ERROR, work);
}

}  // namespace

bool pinfold_step_prepare(const pinfold_host* host, const pinfold_node* node, const pinfold_step* step) {
  delete the_step;  // only in tests
  the_step = nullptr;
  guarded([&] { the_step = new Step(*host, *node, *step); },
          [&](const std::exception& cause) {
            log(*host, PINFOLD_ERROR, message("step refused: {}", cause.what()));
          });
  return or_refuse([&] { the_step->prepare(*node, *step); });
}

bool pinfold_task_admit(unsigned task, pid_t pid) {
  return or_refuse([&] { the_step->admit_task(task, pid); });
}

bool pinfold_step_fence_tasks() {
  return or_refuse([&] { the_step->fence_tasks(); });
}

// The only one that runs as the user.
[[gnu::hot]] bool pinfold_task_may_start(unsigned task) {
  bool may = false;
  in_step([&] { may = the_step->may_start(task); });
  return may;
}

bool pinfold_task_ended_in_oom(unsigned task, bool failed) {
  bool oom = false;
  in_step([&] { oom = the_step->ended_in_oom(task, failed); });
  return oom;
}

bool pinfold_step_finish() {
  bool removed = true;
  in_step([&] { removed = the_step->finish(); });
  return removed;
}

bool pinfold_step_adopt(pid_t pid) {
  return in_step([&] { the_step->adopt(pid); });
}

bool pinfold_step_shrink_memory(uint64_t job_mib, uint64_t step_mib) {
  return in_step([&] { the_step->shrink_memory(job_mib, step_mib); });
}
