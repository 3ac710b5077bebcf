#include "model/node_config.h"

namespace pinfold {

// Slurm takes one core from each socket in turn, from the last unless the config says otherwise.
CoreSet Reservation::cores(const Machine& machine) const {
  if (!threads.empty()) return machine.cores_of(threads);
  const Geometry& geometry = machine.geometry();
  CoreSet reserved;
  if (core_count >= geometry.cores()) return reserved;  // slurmd ignores such a count
  for (unsigned turn = 0; turn < core_count; ++turn) {
    const unsigned socket = turn % geometry.sockets;
    const unsigned core = socket * geometry.cores_per_socket + turn / geometry.sockets;
    reserved.add(Core{from_first ? core : geometry.cores() - 1 - core});
  }
  return reserved;
}

std::string option_names(unsigned options) {
  std::vector<std::string_view> names;
  for (const auto& known : kPinfoldOptions) {
    if ((options & known.bits) != 0) names.emplace_back(known.name);
  }
  return join(names, ",");
}

std::vector<std::string> settings_text(const pinfold_settings& settings) {
  const std::string options = option_names(settings.default_options);
  const auto on_or_off = [](bool is_on) { return is_on ? "on" : "off"; };
  const std::string_view nics = settings.nics;
  return {formatted("default={}", options.empty() ? "off" : options),
          formatted("pairing={}", on_or_off(!settings.no_pairing)),
          formatted("choose-cores={}", kPinfoldCoreChoices[settings.core_choice]),
          formatted("warn-remote={}", on_or_off(settings.warns_of_remote_gpus)),
          formatted("nics={}", nics),
          formatted("enforce-binding={}", settings.enforce_binding_warns ? "warn" : "refuse"),
          formatted("follow-workers={}", on_or_off(settings.follows_workers)),
          formatted("record={}", on_or_off(!settings.no_record)),
          formatted("show-usage={}", on_or_off(settings.shows_usage))};
}

std::vector<std::string> NodeConfig::fences() const {
  std::vector<std::string> names;
  if (cgroup.constrain_cores) names.emplace_back("cores");
  if (limits_memory()) names.emplace_back("memory");
  if (limits_memory() && cgroup.constrain_swap) names.emplace_back("swap");
  if (cgroup.constrain_devices) names.emplace_back("devices");
  return names;
}

}  // namespace pinfold
