// pinfold report: its options, and its JSON.
#include <pwd.h>

#include <ctime>

#include "command/verbs/report_text.h"
#include "command/verbs/verbs.h"

namespace pinfold {
namespace {

// A date, a date and a time, or a number of days or hours before now.
double parse_since(const std::string& text) {
  const auto count = to_number<unsigned>(std::string_view(text).substr(0, text.size() - 1));
  if (count && (text.ends_with('d') || text.ends_with('h')))
    return static_cast<double>(std::time(nullptr)) - *count * 3600.0 * (text.ends_with('d') ? 24 : 1);
  for (const char* format : {"%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"}) {
    std::tm time{};
    time.tm_isdst = -1;
    const char* rest = strptime(text.c_str(), format, &time);
    if (rest != nullptr && *rest == '\0') return static_cast<double>(std::mktime(&time));
  }
  throw Error("--since: '{}' is not a time such as 2026-12-24, 2026-12-24T18:00, 7d or 12h", text);
}

uid_t parse_user(const std::string& text) {
  if (const passwd* user = getpwnam(text.c_str())) return user->pw_uid;
  if (const auto id = to_number<uid_t>(text)) return *id;
  throw Error("--user: this machine knows no user '{}'; give the user's number", text);
}

JobFilter filter_of(const Arguments& arguments) {
  const ReportOptions& options = arguments.report;
  JobFilter filter{arguments.job, std::nullopt};
  if (!options.user.empty()) filter.user = parse_user(options.user);
  if (!options.since.empty()) filter.since = parse_since(options.since);
  return filter;
}

// On one line of the terminal, which is cleared at the end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_ != 0) static_cast<void>(std::fputs("\r\033[K", stderr));
  }

  void show(const char* what, std::size_t count) {
    if (count % 10'000 != 0 || count == shown_ || count == 0 || isatty(STDERR_FILENO) == 0) return;
    shown_ = count;
    print_to(stderr, "\r\033[K{} {}", count, what);
  }

 private:
  std::size_t shown_ = 0;
};

Json hours_json(const GpuHours& hours) {
  Json json;
  for (unsigned at = 0; at < kNearnessCount; ++at)
    json[nearness_name(Nearness{at})] = hours.by_nearness.at(at);
  return json;
}

Json estimate_json(const Estimate& estimate) {
  if (estimate.jobs == 0) return nullptr;
  const auto measures = [](const PlacementHours& hours) {
    return Json{{"core_on_each_numa_node", hours.core_on_each_numa_node},
                {"all_on_numa_nodes", hours.all_on_numa_nodes},
                {"all_on_sockets", hours.all_on_sockets}};
  };
  Json json{
      {"jobs", estimate.jobs}, {"gpu_hours", estimate.gpu_hours}, {"as_run", measures(estimate.as_run)}};
  for (std::size_t at = 0; at < kCoreChoices.size(); ++at)
    json[core_choice_name(kCoreChoices.at(at))] = measures(estimate.under.at(at));
  json["best"] = core_choice_name(estimate.best());
  return json;
}

Json job_json(const StepRecord& record) {
  return {{"job", record.job}, {"node", record.node}, {"user", record.user}, {"name", record.name}};
}

Json story_json(const JobRun& run, const Summary& summary) {
  Json json = job_json(run.main());
  json["start"] = run.start;
  json["end"] = run.end;
  json["records"] = Json::array();
  for (const StepRecord* step : run.steps) json["records"].push_back(Json::parse(record_line(*step)));
  json["forecast"] = nullptr;
  const auto forecast = summary.forecasts.find(&run);
  for (std::size_t at = 0; forecast != summary.forecasts.end() && at < kCoreChoices.size(); ++at)
    json["forecast"][core_choice_name(kCoreChoices.at(at))] = forecast->second.under.at(at).cores.list();
  return json;
}

Json summary_json(const Summary& summary, const RecordLog& log, bool with_stories) {
  Json json{{"jobs", summary.jobs},
            {"nodes", summary.nodes.size()},
            {"gpu_hours", hours_json(summary.gpu_hours)},
            {"days", Json::array()},
            {"remote", Json::array()},
            {"short_of_cpus", Json::array()},
            {"killed", Json::array()},
            {"estimate", estimate_json(summary.estimate)},
            {"not_replayed", summary.not_replayed},
            {"damaged_lines", log.damaged_lines},
            {"later_records", log.later_records}};
  for (const auto& [day, hours] : summary.days)
    json["days"].push_back(
        {{"day", day}, {"gpu_hours", hours_json(hours)}, {"choose_cores", hours.core_choices}});
  for (const JobRun* run : summary.remote) json["remote"].push_back(job_json(run->main()));
  for (const StepRecord* step : summary.short_of_cpus) json["short_of_cpus"].push_back(job_json(*step));
  for (const StepRecord* step : summary.killed) json["killed"].push_back(job_json(*step));
  if (!with_stories) return json;
  for (const JobRun* run : summary.runs) json["runs"].push_back(story_json(*run, summary));
  return json;
}

}  // namespace

ExitStatus run_report(const Arguments& arguments) {
  const JobFilter filter = filter_of(arguments);
  HardwareSource hardware(arguments.sources, arguments.report.hardware);
  std::optional<ProgressLine> line(std::in_place);
  const Progress progress = [&](const char* what, std::size_t count) { line->show(what, count); };
  const RecordLog log = read_records(arguments.report.files, progress);
  const std::vector<JobRun> runs = job_runs(log.records);
  const Summary summary = summarize(runs, filter, hardware, progress);
  line.reset();
  if (summary.runs.empty()) {
    throw Error(
        "none of the {} record(s) is of such a job. A step is recorded when it ends, on each of its nodes",
        log.records.size());
  }

  if (arguments.json) {
    print_json(summary_json(summary, log, !filter.job.empty()));
    return kClean;
  }
  if (filter.job.empty()) {
    print_overview(summary);
  } else {
    print_stories(summary);
  }
  if (log.damaged_lines > 0)
    print_line(message("skipped {} damaged line(s)", log.damaged_lines), Tint::yellow);
  if (log.later_records > 0)
    print_line(message("skipped {} record(s) of a later release of pinfold", log.later_records),
               Tint::yellow);
  return kClean;
}

}  // namespace pinfold
