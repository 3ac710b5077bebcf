// The option `gpu`.
#include <strings.h>

#include <algorithm>

#include "place/stages.h"

namespace pinfold {
namespace {

// Whether Slurm's own binding leaves several tasks with the same several GPUs.
bool leaves_gpus_undivided(const FencedStep& step, const Placement& placement) {
  return std::ranges::any_of(placement.tasks, [&](const TaskPlacement& task) {
    return granted_gres(step.node.devices, task.own_devices).size() > 1 &&
           std::ranges::count(placement.tasks, task.own_devices, &TaskPlacement::own_devices) > 1;
  });
}

// The user's variable that keeps pinfold from narrowing the GPUs, or null.
const char* users_obstacle(const PlacementRequest& request) {
  if (user_has_chosen(request.user_variables, kRocrVariable)) return kHipVariable;
  const Variable* tiles = find_variable(request.user_variables, kTilesVariable);
  const bool counts_tiles = tiles != nullptr && strcasecmp(tiles->value.c_str(), "COMPOSITE") != 0;
  return counts_tiles ? kTilesVariable : nullptr;
}

// Cuts each of Slurm's GPU variables down to the task's share. Without Flags= in gres.conf Slurm sets those
// of all vendors, so the render nodes must tell whether the GPUs are AMD's or Intel's.
void set_share(const PlacementRequest& request, std::span<const Variable> slurms, bool has_render_nodes,
               GpuShare share, TaskPlacement& task) {
  const bool rocr_comes_first = has_render_nodes && find_variable(slurms, kRocrVariable) != nullptr;
  for (const Variable& variable : slurms) {
    const std::vector<std::string_view> entries = split(variable.value, ",");
    const auto own = std::span(entries).subspan(share.first, share.end - share.first);
    // HIP and OpenCL count among the GPUs that ROCr has left.
    const bool is_relative =
        rocr_comes_first && (variable.name == kCudaVariable || variable.name == kOpenClVariable);
    task.variables.push_back({variable.name, is_relative ? first_numbers(own.size()) : join(own, ",")});
  }
  // Slurm counts cards, and Level Zero by default their tiles.
  const bool may_have_tiles = has_render_nodes && find_variable(slurms, kLevelZeroVariable) != nullptr;
  if (may_have_tiles && !user_has_chosen(request.user_variables, kTilesVariable)) {
    task.variables.push_back({kTilesVariable, "COMPOSITE"});
  }
}

}  // namespace

void narrow_gpu_variables(const FencedStep& step, Placement& placement) {
  const auto say_unmet = [&](const std::string& cause) { placement.say_unmet(PINFOLD_OPTION_GPU, cause); };
  const std::vector<Gres> gpus = step.gpus();
  if (gpus.size() < 2 || placement.tasks.size() < 2) return;
  const bool slurm_binds = std::ranges::any_of(
      placement.tasks, [&](const TaskPlacement& task) { return task.own_devices != step.grants(); });
  if (slurm_binds || step.allocation().device_binding == DeviceBinding::follows_cpus) {
    if (leaves_gpus_undivided(step, placement)) {
      say_unmet(message(
          "--gpu-bind, --accel-bind or --tres-bind takes precedence, so Slurm sets the GPU variables"));
    }
    return;
  }

  std::vector<Variable> slurms = step.request.gpu_variables;
  std::erase_if(slurms,
                [&](const Variable& variable) { return split(variable.value, ",").size() != gpus.size(); });
  if (slurms.empty()) return say_unmet(message("Slurm has set no variable that names the step's GPUs"));
  const bool has_render_nodes = render_node_of(step.node.devices, gpus.front()) != nullptr;
  if (const char* obstacle = users_obstacle(step.request); obstacle != nullptr && has_render_nodes) {
    return say_unmet(message("your {} takes precedence", obstacle));
  }
  placement.narrows_gpu_variables = true;
  for (std::size_t at = 0; at < placement.tasks.size(); ++at) {
    const GpuShare share = share_of(at, placement.tasks.size(), gpus.size());
    set_share(step.request, slurms, has_render_nodes, share, placement.tasks[at]);
  }
}

}  // namespace pinfold
