// A step's CPUs, cut into slots for its tasks and sorted by where they are.
#pragma once

#include <vector>

#include "model/topology.h"

namespace pinfold {

// The step's CPUs in one cell. For a task, one of its slots is as good as another.
struct Cell : CellKey {
  CpuSet cpus;
  std::vector<CpuSet> slots;  // whole cores, or single threads where those would be too few
};

using CellSet = IdSet<unsigned>;

struct CpuSlots {
  std::vector<Cell> cells;
  unsigned slots_per_task = 1;
  unsigned tasks_per_slot = 1;  // more only where the tasks want more CPUs than the step has
};

// What the tasks of a step ask for.
struct TaskDemand {
  unsigned tasks = 1;
  unsigned threads_per_task = 0;  // 0 for an equal share
  unsigned threads_per_core = 0;  // the most to use of each; 0 for all
};

// `cpus` must have a CPU of the topology.
CpuSlots cut_into_slots(const Topology& topology, const CpuSet& cpus, const TaskDemand& demand);

}  // namespace pinfold
