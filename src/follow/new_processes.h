// Finds this user's new processes at a cost that does not grow with those that run already. The kernel hands
// out ids in order and shows the latest, so only the ids since the last call need a look.
#pragma once

#include <sys/types.h>

#include <array>
#include <vector>

namespace pinfold {

class NewProcesses {
 public:
  // Those that started after `first`.
  explicit NewProcesses(pid_t first) : latest_{first, first} {}

  // In rising order. It may name a process more than once, and old ones too. Throws Error without /proc.
  std::vector<pid_t> find();

 private:
  // The latest id at each of the last two calls. A process appears a moment after it gets its id, so each id
  // is tried twice.
  std::array<pid_t, 2> latest_;
  unsigned calls_ = 0;
};

}  // namespace pinfold
