#include "command/history/node_hardware.h"

#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

NodeHardware hardware_of(const TargetNode& target) {
  const Machine machine = target.machine();
  return {machine, target.gpus(machine), machine.all_cores() - target.reserved_cores(machine)};
}

}  // namespace

HardwareSource::HardwareSource(const Sources& sources, const std::string& folder) {
  if (!folder.empty()) {
    const std::string slurm_conf = find_slurm_conf(sources, std::nullopt);
    ConfigFiles files = config_files_on_disk(sources, slurm_conf);
    const unsigned release = sources.release.empty() ? pinfold_built_for() : parse_release(sources.release);
    cluster_ = Cluster::read(files, slurm_conf, pinfold_release_of(release));
    folder_.emplace(folder, kinds_.emplace(*cluster_));
  } else if (!sources.live()) {
    single_ = hardware_of(load_target(sources, false));
  } else {
    try {
      const TargetNode target = load_target(sources, true);
      single_ = hardware_of(target);
      single_node_ = target.configured.value().node;
    } catch (const Error&) {
      if (!sources.conf.empty() || !sources.node.empty()) throw;
    }
  }
}

const NodeHardware* HardwareSource::of(const std::string& node) {
  if (!folder_) return single_ && (single_node_.empty() || single_node_ == node) ? &*single_ : nullptr;
  const std::vector<NodeIndex> found = kinds_->find({node});
  const auto entry = found.empty() ? std::nullopt : folder_->entry_for(found.front());
  if (!entry) return nullptr;
  const std::pair key(*entry, kinds_->kind_of(found.front()));
  if (!loaded_.contains(key)) {
    TargetNode target = folder_->load(*entry);
    set_config(target, cluster_->configured({node}));
    loaded_.emplace(key, hardware_of(target));
  }
  return &loaded_.at(key);
}

}  // namespace pinfold
