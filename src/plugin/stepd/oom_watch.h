// Finds out whether the kernel has killed a process of the step for lack of memory.
#pragma once

#include "plugin/stepd/cgroups.h"

namespace pinfold {

class OomWatch {
 public:
  OomWatch(const pinfold_host& host, const StepCgroups& cgroups, unsigned tasks)
      : host_(host), cgroups_(cgroups), running_(tasks) {}

  void start();
  void stop();
  // For each task as it ends. True, with a line in the log, once in a step at most.
  bool ended_in_oom(unsigned task, bool failed);

 private:
  std::uint64_t final_count(unsigned task) const;
  std::uint64_t kills_so_far(unsigned task) const;

  const pinfold_host& host_;
  const StepCgroups& cgroups_;
  unsigned running_;
  bool watching_ = false;
  bool reported_ = false;
};

}  // namespace pinfold
