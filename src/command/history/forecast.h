// Replays one node's jobs through the chooser of choose-cores, to see which cores they would have had.
#pragma once

#include <array>

#include "command/history/job_runs.h"
#include "command/history/node_hardware.h"
#include "coremap/ledger.h"

namespace pinfold {

inline constexpr std::array kCoreChoices{CoreChoice::off, CoreChoice::socket, CoreChoice::node};

// How near a job's cores are to its GPUs.
struct CorePlacement {
  CoreSet cores;
  bool core_on_each_numa_node = false;  // of its GPUs
  bool all_on_numa_nodes = false;
  bool all_on_sockets = false;
};

struct JobForecast {
  CorePlacement as_run;
  std::array<CorePlacement, kCoreChoices.size()> under;  // each of kCoreChoices
};

class NodeReplay {
 public:
  // The hardware must outlive it.
  explicit NodeReplay(const NodeHardware& hardware);

  // Call this for each job of the node, in the order of their start. Nothing for a job that does not fit the
  // hardware.
  std::optional<JobForecast> start(const JobRun& run);

 private:
  CorePlacement judge(CoreSet cores, const Grants& grants) const;

  const NodeHardware& hardware_;
  const Locality locality_;
  const std::vector<Gres> gpus_;
  std::vector<CpuSet> numa_nodes_;  // of each GPU
  // The jobs that are running at this point of the replay: when each ends, and its cores under each setting.
  // All these lists have the jobs in the same order.
  std::vector<double> ends_;
  std::array<CoreLedger, kCoreChoices.size()> ledgers_;
};

}  // namespace pinfold
