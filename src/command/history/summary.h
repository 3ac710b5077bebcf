// Adds up the jobs that a report is about.
#pragma once

#include <map>
#include <set>

#include "command/history/forecast.h"
#include "command/history/record_reader.h"

namespace pinfold {

struct JobFilter {
  std::string job;  // an id, an array's id, or ARRAY_TASK
  std::optional<uid_t> user;
  double since = 0;  // jobs that ended earlier are left out

  bool takes(const JobRun& run) const;
};

struct GpuHours {
  std::array<double, kNearnessCount> by_nearness{};
  std::set<std::string> core_choices;  // the settings of choose-cores under which they ran

  double total() const;
};

// GPU hours by the three measures of CorePlacement.
struct PlacementHours {
  double core_on_each_numa_node = 0;
  double all_on_numa_nodes = 0;
  double all_on_sockets = 0;
};

struct Estimate {
  std::size_t jobs = 0;  // with GPUs, that could be replayed
  double gpu_hours = 0;
  PlacementHours as_run;
  std::array<PlacementHours, kCoreChoices.size()> under;

  // The first of off, socket and node that no other setting beats, in any measure, by more than a tenth of
  // the GPU hours.
  CoreChoice best() const;
};

struct Summary {
  std::vector<const JobRun*> runs;
  std::size_t jobs = 0;  // one on several nodes, or requeued, counts once
  std::set<std::string> nodes;
  GpuHours gpu_hours;
  std::map<std::string, GpuHours> days;  // by their date in the local time zone

  // Those that lost the most come first.
  std::vector<const JobRun*> remote;
  std::vector<const StepRecord*> short_of_cpus;
  std::vector<const StepRecord*> killed;

  Estimate estimate;
  std::size_t not_replayed = 0;                    // jobs with GPUs on unknown or unfitting hardware
  std::map<const JobRun*, JobForecast> forecasts;  // only where the filter names a job
};

// All jobs are replayed, since each affects the cores of the next. Only those that pass the filter are
// counted.
Summary summarize(std::span<const JobRun> runs, const JobFilter& filter, HardwareSource& hardware,
                  const Progress& progress);

// In the local time zone, as Slurm writes them: 2026-12-31T14:05:00, and the part before the T.
std::string time_text(double seconds);
std::string date_text(double seconds);

}  // namespace pinfold
