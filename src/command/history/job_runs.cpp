#include "command/history/job_runs.h"

#include <algorithm>
#include <tuple>

namespace pinfold {
namespace {

bool spans_its_job(const StepRecord* record) {
  return record->step == kExternStep || record->step == kBatchStep;
}

// Whether the record belongs to this run. The id does not settle that: a requeued job keeps it, and a new
// slurmctld may use it again.
bool continues(const JobRun& run, const StepRecord& record) {
  const StepRecord& last = *run.steps.back();
  if (record.node != last.node || record.job != last.job || record.cores != last.cores) return false;
  if (record.start < run.end) return true;
  return record.user == last.user && record.restarts == last.restarts && !spans_its_job(&record) &&
         !spans_its_job(run.steps.front());
}

}  // namespace

const StepRecord& JobRun::main() const {
  const auto weight = [](const StepRecord* step) {
    const unsigned gpus = set_in<unsigned>(step->gpus).size();
    return std::tuple(step->step == kBatchStep, gpus, step->step != kExternStep, step->seconds());
  };
  return **std::ranges::max_element(steps, {}, weight);
}

IdSet<unsigned> JobRun::gpus() const {
  IdSet<unsigned> all;
  for (const StepRecord* step : steps) all |= set_in<unsigned>(step->gpus);
  return all;
}

std::vector<JobRun> job_runs(const std::deque<StepRecord>& records) {
  std::vector<const StepRecord*> sorted;
  sorted.reserve(records.size());
  for (const StepRecord& record : records) sorted.push_back(&record);
  std::ranges::sort(sorted, {}, [](const StepRecord* each) {
    return std::tie(each->node, each->job, each->start, each->step);
  });

  std::vector<JobRun> runs;
  for (const StepRecord* record : sorted) {
    if (!runs.empty() && *runs.back().steps.back() == *record) continue;
    if (runs.empty() || !continues(runs.back(), *record)) runs.push_back({{}, record->start});
    runs.back().steps.push_back(record);
    runs.back().end = std::max(runs.back().end, record->end);
  }
  std::ranges::sort(runs, {}, [](const JobRun& run) { return std::tie(run.steps.front()->node, run.start); });
  return runs;
}

}  // namespace pinfold
