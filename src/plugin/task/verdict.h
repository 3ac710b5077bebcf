// What slurmstepd decides after it has forked the tasks, in memory that they share. Until every task
// is marked as fenced, none may start. The mapping ends with each task's exec.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <string_view>

#include "plan/plan.h"

namespace pinfold {

class Verdict {
 public:
  Verdict(unsigned tasks, std::size_t devices);
  ~Verdict();
  Verdict(const Verdict&) = delete;
  Verdict& operator=(const Verdict&) = delete;

  void mark_fenced(unsigned task, const Grants& grants);
  void refuse(std::string_view reason);

  bool all_fenced() const { return shared_->fenced == tasks_ && shared_->reason.front() == '\0'; }
  std::string_view reason() const { return shared_->reason.data(); }
  std::span<const bool> grants(unsigned task) const { return {grants_of(task), devices_}; }
  // True for one task only, which then speaks for all.
  bool first_to_ask() { return !shared_->asked.exchange(true); }

 private:
  struct Shared {
    unsigned fenced;
    std::atomic<bool> asked;
    std::array<char, 2000> reason;
  };

  std::size_t size() const { return sizeof(Shared) + tasks_ * devices_; }
  bool* grants_of(unsigned task) const { return reinterpret_cast<bool*>(shared_ + 1) + task * devices_; }

  unsigned tasks_;
  std::size_t devices_;
  Shared* shared_ = nullptr;
};

}  // namespace pinfold
