// What `pinfold run` gives one worker. The workers do not talk to each other: each makes the same plan for
// all of them, and takes its own part.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command/run/here.h"
#include "command/run/launcher.h"
#include "place/placement.h"

namespace pinfold {

struct WorkerPlan {
  TaskPlacement task;
  std::vector<std::string> warnings;  // the same for all workers
  bool is_one_of_many = false;        // it has been told apart from the launcher's other processes
  // For a process that has several GPUs to itself, and so may start workers of its own: those GPUs.
  std::optional<Grants> gpus_of_workers{};
};

// Rewrites the list of --pinfold so that it does not depend on a default. Throws Error for a bad option.
std::string options_for_worker(const std::optional<std::string>& asked);

// `resources` has the worker's own CPUs, and the devices that it may open. Throws Error where it cannot be
// placed.
WorkerPlan plan_worker(const std::optional<Worker>& worker, const Launcher& launcher,
                       const ProcessEnvironment& environment, Resources resources, PlacementRequest request);

// The worker's part of a thread count that pinfold has set for the launcher's whole task, if there is one.
std::optional<Variable> divide_threads(const Worker& worker, const ProcessEnvironment& environment);

}  // namespace pinfold
