// The file `steps`, which each slurmstepd updates: counts for `pinfold metrics`, and what the steps of one
// job tell each other. Only root can open it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>

#include "model/locality.h"
#include "pinfold/abi.h"
#include "spool/spool.h"

namespace pinfold {

struct StepCounts {
  std::uint64_t placed = 0;
  std::uint64_t refused = 0;
  std::uint64_t tasks_without_devices = 0;
  std::array<std::uint64_t, kNearnessCount> tasks{};  // by Nearness

  bool operator==(const StepCounts&) const = default;
};

// Both throw Error, and neither waits for more than a moment.
void add_step_counts(const Spool& spool, const StepCounts& more);
StepCounts read_step_counts(const Spool& spool);

struct JobMemo {
  std::uint32_t job_id = 0;
  std::uint16_t line_hash = 0;  // of the job's line in the log; 0 until that is written
  std::uint8_t has_gres_flag = 0;
  std::uint8_t gres_flag = 0;
  std::uint32_t was_told_of_remote_gpus = 0;

  bool operator==(const JobMemo&) const = default;
};

// Applies `change` to the job's memo under a lock, and returns the result. If the file cannot be used in
// time, `change` gets a blank memo.
JobMemo update_job_memo(const Spool& spool, std::uint32_t job_id,
                        const std::function<void(JobMemo&)>& change);
// A job's --gres-flags. `from_srun` is the value of PINFOLD_GRES_FLAG_VARIABLE. Without a valid one, the
// job's first step calls `ask`, and later steps find the answer in the memo.
pinfold_gres_flag gres_flag_of_job(const Spool& spool, std::uint32_t job_id, std::string_view from_srun,
                                   const std::function<pinfold_gres_flag()>& ask);
// slurmd calls this when it starts, since a new slurmctld may use old job ids again.
void forget_job_memos(const Spool& spool);

// Keeps other writers away from the notes until the returned file is closed. The lock is on `steps`, since
// any user can open the notes and could lock those.
std::unique_ptr<File> lock_notes(const Spool& spool);

}  // namespace pinfold
