#include "coremap/translation.h"

#include <map>

namespace pinfold {

std::vector<CpuSet> translate_masks(const Machine& machine, std::span<const CpuSet> masks,
                                    const CoreSet& step, const CorePairs& shown, const CorePairs& real) {
  std::map<Cpu, Cpu> destinations;
  for (const Core core : step) {
    const std::span<const Cpu> from = machine.cpus_of(real_core(shown, core));
    const std::span<const Cpu> to = machine.cpus_of(real_core(real, core));
    for (std::size_t thread = 0; thread < from.size() && thread < to.size(); ++thread)
      destinations.emplace(from[thread], to[thread]);
  }
  std::vector<CpuSet> translated;
  for (const CpuSet& mask : masks) {
    CpuSet& cpus = translated.emplace_back();
    for (const Cpu cpu : mask) {
      if (const auto found = destinations.find(cpu); found != destinations.end()) cpus.add(found->second);
    }
    if (cpus.empty()) cpus = machine.cpus_of(real_cores(real, step));
  }
  return translated;
}

}  // namespace pinfold
