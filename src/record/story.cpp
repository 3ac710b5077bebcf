#include "record/story.h"

#include <cmath>

#include "base/plural.h"

namespace pinfold {
namespace {

// A shorter run is mostly start-up, so its figures get no advice.
constexpr double kSecondsForAdvice = 10;
constexpr double kMuchWaiting = 0.25;
constexpr double kMostOfTheCpus = 0.75;
constexpr std::uint64_t kMebibyte = 1 << 20;
constexpr std::uint64_t kGibibyte = 1 << 30;

// In the units of --mem.
std::string size_text(std::uint64_t bytes) {
  if (bytes >= 10 * kGibibyte) return formatted("{:.1f} GiB", static_cast<double>(bytes) / kGibibyte);
  return formatted("{} MiB", (bytes + kMebibyte / 2) / kMebibyte);
}

std::string duration_text(double seconds) {
  const long whole = std::lround(seconds);
  return formatted("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

double share_of_time(const StepRecord& record, std::optional<double> seconds) {
  return record.seconds() > 0 ? seconds.value_or(0) / record.seconds() : 0;
}

bool waited_much(const StepRecord& record) {
  return record.seconds() >= kSecondsForAdvice &&
         share_of_time(record, record.usage.waiting_seconds) >= kMuchWaiting;
}

std::string gpu_line(const StepRecord& record) {
  const std::string gpus = numbered("GPU", set_in<unsigned>(record.gpus));
  const char* const advice = "--show-binding says what would help";
  switch (record.nearness.value_or(Nearness::unknown)) {
    case Nearness::cache:
    case Nearness::numa_node:
      return message("{}: all of the cores were on the same NUMA node(s)", gpus);
    case Nearness::socket:
      return message("{}: the cores were on the same socket(s), but not all on the same NUMA node(s)", gpus);
    case Nearness::partial:
      return message("{}: some of the cores were on another socket; {}", gpus, advice);
    case Nearness::remote:
      return message("{}: remote, as a GPU had none of the cores on its socket; {}", gpus, advice);
    case Nearness::unknown:
      break;
  }
  return message("{}: how near the cores were is unknown", gpus);
}

std::string cpu_line(const StepRecord& record) {
  const Usage& usage = record.usage;
  std::string line = "CPUs: use unknown";
  if (usage.cpu_seconds) {
    const std::string of = record.cpus ? formatted(" of {}", *record.cpus) : "";
    line = message("CPUs: used {:.1f}{} on average", share_of_time(record, usage.cpu_seconds), of);
  }
  if (!usage.waiting_seconds) return line + ", waiting time unknown";
  line += message(", and threads waited for one {:.0f}% of the time",
                  100 * share_of_time(record, usage.waiting_seconds));
  if (is_short_of_cpus(record))
    return line + message("; ask for more with --cpus-per-task, or start fewer threads");
  if (waited_much(record))
    return line + message("; 'pinfold audit' of a running job shows if they crowd on a few CPUs");
  return line;
}

// The peak includes the page cache. So a peak near the limit proves nothing, but a low one shows that the job
// needed little.
std::string memory_line(const StepRecord& record) {
  const Usage& usage = record.usage;
  std::string line =
      "memory: " + (usage.memory_peak ? "peak " + size_text(*usage.memory_peak) : "peak unknown");
  if (!usage.memory_limit) return line;
  line += ", limit " + size_text(*usage.memory_limit);
  const bool asked_for_much = *usage.memory_limit >= kGibibyte && record.seconds() >= kSecondsForAdvice;
  if (asked_for_much && usage.memory_peak && *usage.memory_peak < *usage.memory_limit / 4)
    line += message("; half as much would have been ample");
  return line;
}

}  // namespace

std::string subject_of(const StepRecord& record) {
  std::string job = formatted("job {}", record.job);
  if (record.array_job && record.array_task)
    job += formatted(" ({}_{})", *record.array_job, *record.array_task);
  return record.step == kBatchStep || record.step == kExternStep ? job : job + " step " + record.step;
}

bool is_short_of_cpus(const StepRecord& record) {
  const double used = share_of_time(record, record.usage.cpu_seconds);
  return waited_much(record) && record.cpus && used >= kMostOfTheCpus * *record.cpus;
}

std::string oom_line(const StepRecord& record) {
  const OutOfMemory& oom = record.out_of_memory.value();
  const std::string limit = oom.limit ? " of " + size_text(*oom.limit) : "";
  std::string line =
      message("out of memory: the kernel killed {} process(es) of {}, ", oom.kills, subject_of(record));
  std::string advice;
  if (oom.of == OutOfMemory::Of::step) {
    line += message("as the step reached its own limit{}.", limit);
    advice = message("Raise it with srun's --mem, --mem-per-cpu or --mem-per-gpu.");
  } else if (oom.of == OutOfMemory::Of::job) {
    line += message("as the job reached its limit{} on this node.", limit);
    advice = message("Raise it with --mem, --mem-per-cpu or --mem-per-gpu when you submit the job.");
  } else {
    line += message("as the node itself ran out{}.", oom.limit ? ", below the job's limit" + limit : "");
    advice = message("No option raises that, so tell your admin.");
  }
  if (oom.shared_memory) {
    line += message(" The job still holds {} of shared memory, such as files in /dev/shm.",
                    size_text(*oom.shared_memory));
  }
  return line + " " + advice;
}

std::vector<std::string> usage_lines(const StepRecord& record) {
  std::vector<std::string> lines{
      message("{} ran for {}", subject_of(record), duration_text(record.seconds()))};
  if (!record.gpus.empty()) lines.push_back(gpu_line(record));
  lines.push_back(cpu_line(record));
  lines.push_back(memory_line(record));
  if (record.out_of_memory) lines.push_back(oom_line(record));
  return lines;
}

}  // namespace pinfold
