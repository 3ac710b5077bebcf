// SPANK shows each task only its own mask and devices. So the tasks of a step tell each other, in memory that
// they share, and then all make the same plan.
#pragma once

#include <atomic>
#include <vector>

#include "inside/resources.h"

namespace pinfold {

class TaskMeeting {
 public:
  // Before the fork. Throws Error.
  TaskMeeting(unsigned tasks, std::size_t devices);
  ~TaskMeeting();
  TaskMeeting(const TaskMeeting&) = delete;
  TaskMeeting& operator=(const TaskMeeting&) = delete;

  // In each task. Gives the bindings of all. If one has not come in a few seconds, it throws Error in all of
  // them.
  std::vector<TaskBinding> exchange(unsigned task, const TaskBinding& own);

 private:
  std::size_t size() const;
  // A task's mask, and then a byte for each device.
  unsigned char* row_of(unsigned task) const;

  unsigned tasks_;
  std::size_t devices_;
  std::atomic<std::uint64_t>* arrived_ = nullptr;  // the rows follow it
};

}  // namespace pinfold
