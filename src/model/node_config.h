// A node as its config files describe it. The plugin fills this from slurmd, the command from the files.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "model/machine.h"
#include "pinfold/abi.h"

namespace pinfold {

using CgroupConfig = pinfold_cgroup_config;

struct Reservation {
  unsigned core_count = 0;  // CoreSpecCount
  ThreadSet threads;        // CpuSpecList
  bool from_first = false;  // SchedulerParameters=spec_cores_first

  CoreSet cores(const Machine& machine) const;
};

inline constexpr std::array kFences{"cores", "memory", "swap", "devices"};

// "cpu,mem", for a set of pinfold_option.
std::string option_names(unsigned options);
// As plugstack.conf would have them, such as pairing=on, with the defaults spelt out.
std::vector<std::string> settings_text(const pinfold_settings& settings);

struct NodeConfig {
  pinfold_release release{};
  Geometry geometry;
  Numbering numbering;
  Reservation reservation;
  CgroupConfig cgroup{};
  std::uint64_t memory_mib = 0;
  bool schedules_memory = false;  // CR_*Memory
  bool has_affinity_plugin = false;
  bool enforces_binding_by_default = false;

  bool limits_memory() const {
    return (cgroup.constrain_ram || cgroup.constrain_swap) &&
           (schedules_memory || !release.limits_need_scheduling);
  }
  // Those of kFences that a task plugin enforces under this config.
  std::vector<std::string> fences() const;
};

}  // namespace pinfold
