#include "model/machine.h"

#include <algorithm>

namespace pinfold {

Machine::Machine(Topology topology, const Geometry& geometry, const Numbering& numbering)
    : topology_(std::move(topology)), geometry_(geometry) {
  if (geometry_.threads() == 0) throw Error("the node line has no cores");
  const Geometry hardware = topology_.detected();
  const unsigned line_threads = geometry_.threads_per_core;

  // Slurm makes a socket of each thread where the line gives only CPUs=.
  const bool cpus_alone = geometry_.sockets == hardware.cpus && geometry_.threads() == hardware.cpus;
  slurm_stride_ = line_threads;
  if (numbering.skips_unused_threads && !cpus_alone) slurm_stride_ = hardware.threads_per_core;

  // With more cores or threads a core than the hardware has, Slurm's stride would make cores overlap.
  const bool stride_fits =
      slurm_stride_ >= line_threads && geometry_.cores() * slurm_stride_ <= hardware.cpus;
  const bool overbooked = geometry_.threads() > hardware.cpus;  // config_overrides: cores share by design
  stride_ = line_threads;
  if (stride_fits || overbooked) stride_ = slurm_stride_;

  const bool stride_is_a_core = stride_ == hardware.threads_per_core && stride_ >= line_threads;
  by_hardware_core_ = stride_is_a_core && geometry_.cores() <= topology_.core_count();

  // An overbooked node line wraps around the hardware.
  if (overbooked) {
    for (unsigned at = 0; at < geometry_.cores() * stride_ + geometry_.threads_per_core; ++at) {
      wrapped_.push_back(topology_.cpus[at % hardware.cpus]);
    }
  }
}

std::span<const Cpu> Machine::cpus_of(Core core) const {
  if (number(core) >= geometry_.cores()) return {};
  const unsigned wanted = geometry_.threads_per_core;
  if (!by_hardware_core_) {
    const std::vector<Cpu>& in_order = wrapped_.empty() ? topology_.cpus : wrapped_;
    return std::span(in_order).subspan(std::size_t{number(core)} * stride_, wanted);
  }
  // Where cores differ in their number of threads, the node line has the average, rounded down. A job still
  // gets each core's threads in full.
  const std::span<const Cpu> threads = topology_.threads_of(number(core));
  if (wanted == stride_) return threads;
  return threads.first(std::min<std::size_t>(wanted, threads.size()));
}

CpuSet Machine::cpus_of(const CoreSet& cores) const {
  CpuSet cpus;
  for (const Core core : cores) {
    for (const Cpu cpu : cpus_of(core)) cpus.add(cpu);
  }
  return cpus;
}

CoreSet Machine::cores_of(const CpuSet& cpus) const {
  CoreSet cores;
  for (unsigned core = 0; core < geometry_.cores(); ++core) {
    if (std::ranges::any_of(cpus_of(Core{core}), [&](Cpu cpu) { return cpus.has(cpu); })) {
      cores.add(Core{core});
    }
  }
  return cores;
}

unsigned Machine::abstract_threads_per_core() const {
  return geometry_.cpus <= geometry_.cores() ? 1 : geometry_.threads_per_core;
}

CoreSet Machine::cores_of(const ThreadSet& threads) const {
  CoreSet cores;
  for (const Thread thread : threads) cores.add(Core{number(thread) / abstract_threads_per_core()});
  return existing(cores);
}

ThreadSet Machine::threads_of(const CoreSet& cores) const {
  ThreadSet threads;
  const unsigned count = abstract_threads_per_core();
  for (const Core core : existing(cores)) {
    for (unsigned thread = 0; thread < count; ++thread) threads.add(Thread{number(core) * count + thread});
  }
  return threads;
}

CoreSet Machine::whole_sockets(const CoreSet& cores) const {
  CoreSet whole;
  const unsigned count = geometry_.cores_per_socket;
  for (const Core core : existing(cores)) {
    if (whole.has(core)) continue;
    const unsigned first = number(core) / count * count;
    whole |= CoreSet::first(first + count) - CoreSet::first(first);
  }
  return whole;
}

bool Machine::agrees_with(std::span<const Cpu> slurm_table, const CoreSet& cores) const {
  if (slurm_table.empty()) return true;
  for (const Core core : existing(cores)) {
    const std::span<const Cpu> ours = cpus_of(core);
    for (unsigned thread = 0; thread < geometry_.threads_per_core; ++thread) {
      const Cpu theirs = slurm_table[(number(core) * slurm_stride_ + thread) % slurm_table.size()];
      if (std::ranges::find(ours, theirs) == ours.end()) return false;
    }
  }
  return true;
}

}  // namespace pinfold
