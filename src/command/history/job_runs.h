// Puts the records of steps together into jobs.
#pragma once

#include <deque>
#include <vector>

#include "record/step_record.h"

namespace pinfold {

// A job on one node, from its start until it ended or was requeued.
struct JobRun {
  std::vector<const StepRecord*> steps;  // by their start
  double start = 0;
  double end = 0;

  // The record that stands for the job: that of the batch script, or else of the step with the most GPUs.
  const StepRecord& main() const;
  // Those of all its steps.
  IdSet<unsigned> gpus() const;
  double gpu_hours() const { return gpus().size() * (end - start) / 3600; }
};

// Sorted by node, and then by start. A record that was read twice counts once. The runs point into `records`.
std::vector<JobRun> job_runs(const std::deque<StepRecord>& records);

}  // namespace pinfold
