// Finds out whether the kernel has killed a process of the step for lack of memory.
#pragma once

#include "plugin/stepd/groups.h"

namespace pinfold {

class OomWatch {
 public:
  OomWatch(const pinfold_host& host, const Groups& groups, unsigned tasks)
      : host_(host), groups_(groups), running_(tasks) {}

  void start();
  void stop();
  // For each task as it ends. True, with a line in the log, once in a step at most.
  bool ended_in_oom(unsigned task, bool failed);

 private:
  std::uint64_t kills_so_far(unsigned task) const;

  const pinfold_host& host_;
  const Groups& groups_;
  unsigned running_;
  bool watching_ = false;
  bool reported_ = false;
};

}  // namespace pinfold
