// The calls of abi.h that slurmstepd makes. Here each exception becomes a refusal or a line in the log.
#include "plugin/stepd/step.h"

using namespace pinfold;

namespace {

// Never destroyed: the forked tasks share it, and slurmstepd exits with the step.
Step* the_step = nullptr;

bool or_refuse(const auto& work) {
  return the_step != nullptr && !the_step->refused() &&
         guarded(work, [](const std::exception& cause) { the_step->refuse(cause); });
}

bool or_log(const auto& work) {
  return the_step != nullptr && guarded(work, [](const std::exception& cause) {
           log(the_step->host(), PINFOLD_ERROR, cause.what());
         });
}

}  // namespace

bool pinfold_step_prepare(const pinfold_host* host, const pinfold_node* node, const pinfold_step* step) {
  guarded([&] { the_step = new Step(*host, *node, *step); });
  return or_refuse([&] { the_step->prepare(*node, *step); });
}

bool pinfold_task_place(unsigned task, pid_t pid) {
  return or_refuse([&] { the_step->place(task, pid); });
}

bool pinfold_task_fence_devices(unsigned task) {
  return or_refuse([&] { the_step->fence_devices(task); });
}

[[gnu::hot]] bool pinfold_task_may_start(unsigned task) {
  bool may = false;
  or_log([&] { may = the_step->may_start(task); });
  return may;
}

bool pinfold_task_ended_in_oom(unsigned task, bool failed) {
  bool oom = false;
  or_log([&] { oom = the_step->ended_in_oom(task, failed); });
  return oom;
}

bool pinfold_step_finish() {
  bool removed = true;
  or_log([&] { removed = the_step->finish(); });
  return removed;
}

bool pinfold_step_adopt(pid_t pid) {
  return or_log([&] { the_step->adopt(pid); });
}

bool pinfold_step_shrink_memory(uint64_t job_mib, uint64_t step_mib) {
  return or_log([&] { the_step->shrink_memory(job_mib, step_mib); });
}
