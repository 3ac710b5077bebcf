#include "place/visible_gpus.h"

#include "place/gpu_shares.h"

namespace pinfold {
namespace {

// The GPUs that one variable selects. A runtime stops at the first number for which it has no GPU. Names, as
// of MIG instances, cannot be matched with device files, so they are accepted only if there is one for each
// GPU. Intel's "1.0" is a tile of GPU 1.
std::vector<Gres> selected_by(const char* name, const LookUpVariable& look_up, std::vector<Gres> gpus) {
  const char* list = look_up(name);
  if (list == nullptr || gpus.empty()) return gpus;
  const std::vector<std::string_view> entries = split(list, ",");
  std::vector<Gres> selected;
  IdSet<unsigned> taken;
  for (const std::string_view entry : entries) {
    const auto position = to_number<int>(trim(entry.substr(0, entry.find('.'))));
    if (!position && entries.size() == gpus.size()) return gpus;
    if (!position) throw Error("cannot tell which GPUs {}={} names", name, list);
    if (*position < 0 || *position >= std::ssize(gpus)) break;
    const auto at = static_cast<unsigned>(*position);
    if (!taken.has(at)) selected.push_back(gpus[at]);
    taken.add(at);
  }
  return selected;
}

}  // namespace

std::vector<Gres> visible_gpus(std::span<const GresDevice> devices, const Grants& open,
                               const LookUpVariable& look_up) {
  const std::vector<Gres> gpus = gpus_in_runtime_order(devices, open);
  if (!has_render_nodes(devices)) return selected_by(kCudaVariable, look_up, gpus);
  // HIP counts among those that ROCr has left, and reads CUDA's variable where its own is not set.
  const char* of_hip = look_up(kHipVariable) != nullptr ? kHipVariable : kCudaVariable;
  std::vector<Gres> of_amd = selected_by(of_hip, look_up, selected_by(kRocrVariable, look_up, gpus));
  // Slurm may set both makers' variables. The one that a user has narrowed is the one that counts.
  std::vector<Gres> of_intel = selected_by(kLevelZeroVariable, look_up, gpus);
  return of_intel.size() < of_amd.size() ? of_intel : of_amd;
}

Grants visible_devices(std::span<const GresDevice> devices, Grants open, const LookUpVariable& look_up) {
  const std::vector<Gres> gpus = visible_gpus(devices, open, look_up);
  for (std::size_t file = 0; file < open.size(); ++file) {
    if (devices[file].name == "gpu") open[file] = false;
  }
  for (const Gres& gpu : gpus) gpu.grant(open);
  return open;
}

}  // namespace pinfold
