// The follower: a process beside a task that binds the workers which the task starts. It runs as the task's
// user, executes no program, and needs no file but those of /proc. The task does not depend on it.
#pragma once

#include <optional>
#include <string>

#include "place/placement.h"
#include "place/workers.h"

namespace pinfold {

// The name of its process.
inline constexpr const char* kFollowerName = "pinfold-follow";

struct FollowedTask {
  const Node& node;
  CpuSet cpus;                   // the task's, which its workers divide
  Grants open;                   // the devices that it may open, which its GPU variables index
  Grants gpus;                   // those that it has to itself
  std::optional<Worker> worker;  // its own rank; a process that inherits this is no worker
  // For --show-binding: what each line on standard error starts with.
  std::optional<std::string> line_prefix;
};

// In the task, once it has its CPUs and before its exec. The follower exits when this process does. Throws
// Error.
void start_follower(const FollowedTask& task);

// The same for a task of Slurm's, if its placement says so. `look_up` gives its variables.
void follow_if_planned(const FencedStep& step, const Placement& placement, std::size_t task,
                       const Grants& open, const LookUpVariable& look_up,
                       const std::optional<std::string>& line_prefix);

}  // namespace pinfold
