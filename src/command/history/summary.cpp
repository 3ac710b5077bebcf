#include "command/history/summary.h"

#include <algorithm>
#include <ctime>
#include <numeric>

#include "record/story.h"

namespace pinfold {
namespace {

std::tm local_time(double seconds) {
  const auto whole = static_cast<std::time_t>(seconds);
  std::tm time{};
  localtime_r(&whole, &time);
  return time;
}

double next_midnight(double seconds) {
  std::tm time = local_time(seconds);
  ++time.tm_mday;
  time.tm_hour = time.tm_min = time.tm_sec = 0;
  time.tm_isdst = -1;
  return std::max(seconds + 1, static_cast<double>(std::mktime(&time)));
}

void add_gpu_hours(const JobRun& run, Summary& summary) {
  const unsigned gpus = run.gpus().size();
  const StepRecord& main = run.main();
  const Nearness nearness = main.nearness.value_or(Nearness::unknown);
  const std::string core_choice = value_after(main.settings, "choose-cores=", ' ').value_or("off");
  for (double from = run.start; from < run.end;) {
    const double until = std::min(run.end, next_midnight(from));
    for (GpuHours* hours : {&summary.gpu_hours, &summary.days[date_text(from)]}) {
      hours->by_nearness.at(number(nearness)) += gpus * (until - from) / 3600;
      hours->core_choices.insert(core_choice);
    }
    from = until;
  }
  if (nearness == Nearness::remote) summary.remote.push_back(&run);
}

// A batch script's figures include those of its steps, so a job is listed once.
void add_troubles(const JobRun& run, Summary& summary) {
  const auto starved =
      std::ranges::find_if(run.steps, [](const StepRecord* step) { return is_short_of_cpus(*step); });
  if (starved != run.steps.end()) summary.short_of_cpus.push_back(*starved);
  const auto killed =
      std::ranges::find_if(run.steps, [](const StepRecord* step) { return step->out_of_memory.has_value(); });
  if (killed != run.steps.end()) summary.killed.push_back(*killed);
}

void add_placement(const CorePlacement& placement, double gpu_hours, PlacementHours& hours) {
  if (placement.core_on_each_numa_node) hours.core_on_each_numa_node += gpu_hours;
  if (placement.all_on_numa_nodes) hours.all_on_numa_nodes += gpu_hours;
  if (placement.all_on_sockets) hours.all_on_sockets += gpu_hours;
}

void add_forecast(const JobForecast& forecast, double gpu_hours, Estimate& estimate) {
  ++estimate.jobs;
  estimate.gpu_hours += gpu_hours;
  add_placement(forecast.as_run, gpu_hours, estimate.as_run);
  for (std::size_t at = 0; at < kCoreChoices.size(); ++at)
    add_placement(forecast.under.at(at), gpu_hours, estimate.under.at(at));
}

void sort_by_loss(Summary& summary) {
  std::vector<std::pair<double, const JobRun*>> remote;
  remote.reserve(summary.remote.size());
  for (const JobRun* run : summary.remote) remote.emplace_back(-run->gpu_hours(), run);
  std::ranges::sort(remote);
  std::ranges::transform(remote, summary.remote.begin(), [](const auto& each) { return each.second; });
  std::ranges::stable_sort(summary.short_of_cpus, std::greater(),
                           [](const StepRecord* step) { return step->usage.waiting_seconds; });
  std::ranges::stable_sort(summary.killed, std::greater(), &StepRecord::seconds);
}

}  // namespace

bool JobFilter::takes(const JobRun& run) const {
  const auto has_id = [&](const StepRecord* step) {
    if (job == std::to_string(step->job)) return true;
    if (!step->array_job || !step->array_task) return false;
    return job == std::to_string(*step->array_job) ||
           job == formatted("{}_{}", *step->array_job, *step->array_task);
  };
  if (run.end < since || (user && run.steps.front()->user != user)) return false;
  return job.empty() || std::ranges::any_of(run.steps, has_id);
}

double GpuHours::total() const { return std::accumulate(by_nearness.begin(), by_nearness.end(), 0.0); }

CoreChoice Estimate::best() const {
  const auto is_bettered = [&](const PlacementHours& mild) {
    return std::ranges::any_of(under, [&](const PlacementHours& other) {
      const double gain = std::max({other.core_on_each_numa_node - mild.core_on_each_numa_node,
                                    other.all_on_numa_nodes - mild.all_on_numa_nodes,
                                    other.all_on_sockets - mild.all_on_sockets});
      return gain > gpu_hours / 10;
    });
  };
  for (std::size_t at = 0; at < kCoreChoices.size(); ++at) {
    if (!is_bettered(under.at(at))) return kCoreChoices.at(at);
  }
  return CoreChoice::socket;  // each is better in some measure
}

Summary summarize(std::span<const JobRun> runs, const JobFilter& filter, HardwareSource& hardware,
                  const Progress& progress) {
  Summary summary;
  std::set<std::uint32_t> job_ids;
  std::optional<NodeReplay> replay;
  for (std::size_t at = 0; at < runs.size(); ++at) {
    progress("jobs replayed", at);
    const JobRun& run = runs[at];
    const std::string& node = run.steps.front()->node;
    if (at == 0 || node != runs[at - 1].steps.front()->node) {
      replay.reset();
      if (const NodeHardware* known = hardware.of(node)) replay.emplace(*known);
    }
    const std::optional<JobForecast> forecast = replay ? replay->start(run) : std::nullopt;
    if (!filter.takes(run)) continue;

    summary.runs.push_back(&run);
    summary.nodes.insert(node);
    job_ids.insert(run.steps.front()->job);
    add_troubles(run, summary);
    if (forecast && !filter.job.empty()) summary.forecasts.emplace(&run, *forecast);
    if (run.gpus().empty()) continue;
    add_gpu_hours(run, summary);
    if (forecast) {
      add_forecast(*forecast, run.gpu_hours(), summary.estimate);
    } else {
      ++summary.not_replayed;
    }
  }
  summary.jobs = job_ids.size();
  sort_by_loss(summary);
  return summary;
}

std::string time_text(double seconds) {
  const std::tm time = local_time(seconds);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%T", &time)};
}

std::string date_text(double seconds) {
  const std::string time = time_text(seconds);
  return time.substr(0, time.find('T'));
}

}  // namespace pinfold
