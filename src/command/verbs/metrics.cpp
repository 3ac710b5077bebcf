// pinfold metrics
#include "command/monitor/metrics.h"

#include <filesystem>

#include "base/files.h"
#include "command/verbs/verbs.h"

namespace pinfold {
namespace {

// As root, a rename would otherwise take the place of /dev/stdout, say.
void require_plain_file_or_none(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, ignored);
  if (exists(status) && !is_regular_file(status))
    throw Error("cannot write {}: {}", path, "it is not a regular file");
}

}  // namespace

ExitStatus run_metrics(const Arguments& arguments) {
  const std::string& path = arguments.output_file;
  if (!path.empty()) require_plain_file_or_none(path);
  const Readings readings = take_readings(load_live_node(arguments.sources, Slurmctld::asked));
  const std::string text =
      metrics_text(readings, arguments.job_labels ? JobLabels::included : JobLabels::left_out);
  if (path.empty()) {
    print_to(stdout, "{}", text);
    static_cast<void>(std::fflush(stdout));  // so that an error does not land inside a line
  } else {
    replace_file(path, text, 0644);
  }
  for (const std::string& error : readings.errors) print_notice(error);
  if (readings.audit && !readings.audit->slurmctld_answered) {
    print_notice(message("slurmctld did not answer, so new jobs were not compared with their allocations"));
  }
  return readings.errors.empty() ? kClean : kCouldNotRun;
}

}  // namespace pinfold
