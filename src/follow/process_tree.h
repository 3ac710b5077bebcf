// A task's processes as the follower knows them, and the binding of those that are workers.
#pragma once

#include <map>

#include "follow/follower.h"
#include "follow/new_processes.h"

namespace pinfold {

class ProcessTree {
 public:
  static constexpr int kMillisecondsBetweenRounds = 40;

  // The caller has the task's mask.
  ProcessTree(const FollowedTask& task, pid_t root);

  // One round: takes in new processes, and looks again at those whose turn it is.
  void update();

 private:
  // The CPUs and GPUs that a worker should have.
  struct Seat {
    std::optional<unsigned> rank;
    CpuSet cpus;
    Grants gpus;

    bool operator==(const Seat&) const = default;
  };

  struct Member {
    pid_t parent = 0;
    std::uint64_t start_ticks = 0;  // tells it from a later process with its id
    std::uint64_t first_round = 0;
    std::uint64_t next_round = 0;

    // From its latest exec.
    std::size_t environment_hash = 0;
    std::string command{};
    bool may_bind_itself = false;
    ProcessView view{};

    // A child starts with its parent's.
    std::optional<Seat> seat{};
    std::optional<Seat> shown_seat{};
    std::vector<CpuSet> default_masks{};  // the task's and those that pinfold set; any other is the user's
  };

  void adopt(pid_t pid);
  void review(pid_t pid);
  void read_view(Member& member, const std::string& environment);
  void seat_lightnings_first_rank(const Member& later_rank);
  void place(pid_t pid);
  std::optional<Seat> seat_for(const ProcessView& view) const;
  void show(pid_t pid, Member& member) const;
  const Member& parent_of(const Member& member) const;

  const FollowedTask& task_;
  const pid_t root_;
  Member origin_;  // the task before its exec
  NewProcesses new_processes_;
  std::map<pid_t, Member> members_;
  std::uint64_t round_ = 0;
};

}  // namespace pinfold
