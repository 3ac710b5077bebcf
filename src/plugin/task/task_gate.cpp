#include "plugin/task/task_gate.h"

#include "plugin/host/host.h"
#include "plugin/task/proof.h"

namespace pinfold {

void TaskGate::set_fence(const Node& node, const Fence& fence) {
  node_ = &node;
  fence_ = &fence;
  step_cpus_ = to_kernel_mask(fence.cpus.step);
}

[[gnu::hot]] bool TaskGate::may_start(unsigned task) try {
  if (fence_ == nullptr || !approval_.approved()) {
    if (approval_.first_to_speak()) tell_user(node_name_, {message("step refused: {}", approval_.reason())});
    return false;
  }
  if (fence_->fences_cpus) prove_cpus(step_cpus_);
  if (fence_->fences_devices) {
    const auto unproved = prove_devices(node_->devices, approval_.grants(task));
    if (unproved && task == 0) log(host_, PINFOLD_INFO, *unproved);
  }
  if (task != 0) return true;
  for (const std::string& warning : fence_->warnings) tell_user(node_name_, {"warning: " + warning});
  return true;
} catch (...) {
  approval_.note_failed_proof();
  throw;
}

}  // namespace pinfold
