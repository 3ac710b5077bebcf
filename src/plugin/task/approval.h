// What slurmstepd learns after it has forked the tasks, in memory that they share. The tasks wait until
// slurmstepd is done with it, and the mapping ends with each task's exec.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>

#include "fence/fence.h"

namespace pinfold {

class Approval {
 public:
  Approval(unsigned tasks, std::size_t devices);
  ~Approval();
  Approval(const Approval&) = delete;
  Approval& operator=(const Approval&) = delete;

  // In slurmstepd. No task starts before an approval, or after a refusal. The first reason is kept.
  void approve(const TaskFences& fences);
  void refuse(std::string_view reason);
  bool has_failed_proof() const { return shared_->failed_proof; }

  // In a task.
  bool approved() const { return shared_->approved && reason().empty(); }
  std::string_view reason() const { return shared_->reason.data(); }
  std::span<const bool> grants(unsigned task) const { return {grants_of(task), devices_}; }
  // True for one task only, which then speaks for all.
  bool first_to_speak() { return !shared_->asked.exchange(true); }
  void note_failed_proof() { shared_->failed_proof = true; }

 private:
  // A table of grants follows it, with a row for each task.
  struct Shared {
    bool approved;
    std::atomic<bool> asked;
    std::atomic<bool> failed_proof;
    std::array<char, 2000> reason;
  };

  std::size_t size() const { return sizeof(Shared) + tasks_ * devices_; }
  bool* grants_of(unsigned task) const { return reinterpret_cast<bool*>(shared_ + 1) + task * devices_; }

  unsigned tasks_;
  std::size_t devices_;
  Shared* shared_ = nullptr;
};

}  // namespace pinfold
