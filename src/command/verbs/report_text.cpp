#include "command/verbs/report_text.h"

#include <cmath>

#include "base/plural.h"
#include "command/process/processes.h"
#include "command/verbs/output.h"
#include "record/story.h"

namespace pinfold {
namespace {

constexpr int kBarWidth = 40;
constexpr std::size_t kLongestList = 10;
// Fewer jobs than this say little about a site's future ones.
constexpr std::size_t kJobsForVerdict = 50;

// One kind of nearness, or two that are alike to a reader.
struct Band {
  char mark;
  const char* label;
  Nearness first;
  Nearness last;

  double of(const GpuHours& hours) const {
    double sum = 0;
    for (unsigned at = number(first); at <= number(last); ++at) sum += hours.by_nearness.at(at);
    return sum;
  }
};

constexpr std::array kBands{
    Band{'#', "on the GPUs' NUMA nodes", Nearness::cache, Nearness::numa_node},
    Band{'=', "only on their sockets", Nearness::socket, Nearness::socket},
    Band{'-', "partly on another socket", Nearness::partial, Nearness::partial},
    Band{'!', "remote from a GPU", Nearness::remote, Nearness::remote},
    Band{'?', "unknown", Nearness::unknown, Nearness::unknown},
};

double percent_of(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

std::size_t bar_length(double part, double whole) {
  return static_cast<std::size_t>(std::lround(percent_of(part, whole) * kBarWidth / 100));
}

void print_heading(const std::string& text) {
  print_line("");
  print_line(text, Tint::bold);
}

void print_gpu_hours(const GpuHours& hours) {
  print_heading(message("GPU hours, by where the jobs' cores were"));
  for (const Band& band : kBands) {
    const double part = band.of(hours);
    if (part == 0 && band.first == Nearness::unknown) continue;
    const std::string bar(bar_length(part, hours.total()), band.mark);
    print_line(formatted("  {} {:<25}{:<{}} {:>9.1f} {:>3.0f}%", band.mark, band.label, bar, kBarWidth, part,
                         percent_of(part, hours.total())));
  }
}

void print_days(const Summary& summary) {
  print_heading(formatted("{:<55}{}", "By day", "GPU hours  choose-cores"));
  for (const auto& [day, hours] : summary.days) {
    std::string bar;
    double so_far = 0;
    for (const Band& band : kBands) {
      so_far += band.of(hours);
      bar.resize(bar_length(so_far, hours.total()), band.mark);
    }
    print_line(formatted("  {}  {:<{}} {:>9.1f}  {}", day, bar, kBarWidth, hours.total(),
                         join(hours.core_choices, ", ")));
  }
}

std::string label_of(const StepRecord& record) {
  const std::string name = record.name.empty() ? "" : formatted(" '{}'", record.name);
  return formatted("{}{} of {} on {}", subject_of(record), name, user_name(record.user), record.node);
}

template <typename Item>
void print_list(const std::string& heading, const std::vector<Item>& items, const auto& describe) {
  if (items.empty()) return;
  print_heading(formatted("{}: {}", heading, items.size()));
  for (std::size_t at = 0; at < std::min(items.size(), kLongestList); ++at)
    print_line("  " + describe(*items[at]));
  if (items.size() > kLongestList)
    print_line(message("  and {} more, which --json lists", items.size() - kLongestList));
}

void print_troubles(const Summary& summary) {
  print_list("Remote from a GPU", summary.remote, [](const JobRun& run) {
    return formatted("{}: {:.1f} GPU hours", label_of(run.main()), run.gpu_hours());
  });
  print_list("Short of CPUs", summary.short_of_cpus, [](const StepRecord& step) {
    return formatted("{}: waited {:.0f}% of the time", label_of(step),
                     percent_of(step.usage.waiting_seconds.value_or(0), step.seconds()));
  });
  print_list("Killed for lack of memory", summary.killed, [](const StepRecord& step) {
    return formatted("{}: the {}'s memory ran out", label_of(step),
                     shortage_name(step.out_of_memory.value().of));
  });
}

std::string verdict_on(const Summary& summary) {
  const Estimate& estimate = summary.estimate;
  if (estimate.jobs < kJobsForVerdict)
    return message("{} jobs with GPUs are too few to tell whether choose-cores is worth it.", estimate.jobs);
  const std::string best = core_choice_name(estimate.best());
  if (best == "off")
    return message("choose-cores is not worth turning on: it betters less than a tenth of the GPU hours.");
  if (!summary.days.empty() && summary.days.rbegin()->second.core_choices.contains(best))
    return message("choose-cores={} is worth keeping.", best);
  return message("choose-cores={} is worth turning on.", best);
}

void print_estimate(const Summary& summary) {
  const Estimate& estimate = summary.estimate;
  print_heading(message("Estimate, from a replay of {} job(s) with GPUs, in percent of their GPU hours",
                        estimate.jobs));
  print_line(formatted("  {:<20}{:>18}{:>18}{:>18}", "", "a core on each", "all cores on", "all cores on"));
  print_line(formatted("  {:<20}{:>18}{:>18}{:>18}", "", "GPU's NUMA node", "those nodes", "their sockets"));
  const auto print_row = [&](const std::string& label, const PlacementHours& hours) {
    print_line(formatted("  {:<20}{:>18.0f}{:>18.0f}{:>18.0f}", label,
                         percent_of(hours.core_on_each_numa_node, estimate.gpu_hours),
                         percent_of(hours.all_on_numa_nodes, estimate.gpu_hours),
                         percent_of(hours.all_on_sockets, estimate.gpu_hours)));
  };
  print_row("as they ran", estimate.as_run);
  for (std::size_t at = 0; at < kCoreChoices.size(); ++at)
    print_row(formatted("choose-cores={}", core_choice_name(kCoreChoices.at(at))), estimate.under.at(at));
  print_line(verdict_on(summary), Tint::bold);
  print_line(message("This counts cores, and does not say how much faster any program would run."));
}

void print_story(const JobRun& run, const Summary& summary) {
  const StepRecord& main = run.main();
  StepRecord job = main;
  job.step = kBatchStep;
  const std::string restarts = main.restarts > 0U ? formatted(", after {} restart(s)", *main.restarts) : "";
  print_line(
      formatted("{}, from {} to {}{}", label_of(job), time_text(run.start), time_text(run.end), restarts),
      Tint::bold);
  if (!main.cores.empty()) {
    const std::string moved =
        main.real_cores == main.cores ? "" : " in place of " + set_in<Core>(main.cores).list();
    print_line("  " + numbered("core", set_in<Core>(main.real_cores)) + moved);
  }
  for (const StepRecord* step : run.steps) {
    if (step->step == kExternStep && step != &main && !step->out_of_memory) continue;
    std::string indent = "  ";
    for (const std::string& line : usage_lines(*step)) print_line(std::exchange(indent, "    ") + line);
  }
  const auto forecast = summary.forecasts.find(&run);
  if (forecast == summary.forecasts.end() || run.gpus().empty()) return;
  const auto& [off, socket, node] = forecast->second.under;
  print_line(message("  estimate: {} under choose-cores=socket, and {} under node",
                     numbered("core", socket.cores), node.cores.list()));
}

}  // namespace

void print_overview(const Summary& summary) {
  double start = summary.runs.front()->start;
  double end = 0;
  for (const JobRun* run : summary.runs) {
    start = std::min(start, run->start);
    end = std::max(end, run->end);
  }
  print_line(message("{} job(s) on {} node(s) from {} to {}, with {:.1f} GPU hours", summary.jobs,
                     summary.nodes.size(), date_text(start), date_text(end), summary.gpu_hours.total()));
  if (!summary.days.empty()) print_gpu_hours(summary.gpu_hours);
  if (summary.days.size() > 1) print_days(summary);
  print_troubles(summary);
  if (summary.estimate.jobs > 0) print_estimate(summary);
  if (summary.not_replayed == 0) return;
  print_line("");
  print_line(
      message(
          "{} job(s) with GPUs were not replayed, as their nodes' hardware is unknown or does not fit them: "
          "see --hardware",
          summary.not_replayed),
      Tint::yellow);
}

void print_stories(const Summary& summary) {
  for (const JobRun* run : summary.runs) print_story(*run, summary);
}

}  // namespace pinfold
