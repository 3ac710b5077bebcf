// What a node writes to syslog when a step ends. Sites keep these, so every release must read each format.
// docs/report.md lists the keys.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "model/locality.h"

namespace pinfold {

// Raise it only when a key changes its meaning. A reader ignores keys that it does not know.
inline constexpr int kRecordFormatVersion = 1;
inline constexpr const char* kRecordFormatKey = "pinfold_record";
inline constexpr const char* kBatchStep = "batch";
inline constexpr const char* kExternStep = "extern";

// What a cgroup has counted. A figure is absent if the kernel does not offer it, and the limit is absent if
// there is none.
struct Usage {
  std::optional<double> cpu_seconds{};
  std::optional<double> waiting_seconds{};  // during which some thread was waiting for a CPU
  std::optional<std::uint64_t> memory_limit{};
  std::optional<std::uint64_t> memory_peak{};
  std::optional<std::uint64_t> shared_memory{};  // still held at the end
  std::optional<std::uint64_t> oom_kills{};

  bool operator==(const Usage&) const = default;
};

// Why the kernel killed processes of the step itself.
struct OutOfMemory {
  enum class Of { step, job, node };

  Of of = Of::node;
  std::uint64_t kills = 0;
  std::optional<std::uint64_t> limit{};          // the step's if that ran out, and else the job's
  std::optional<std::uint64_t> shared_memory{};  // that the job still holds

  bool operator==(const OutOfMemory&) const = default;
};

const char* shortage_name(OutOfMemory::Of of);

struct StepRecord {
  std::uint32_t job = 0;
  std::string step{};  // a number, or batch, extern or interactive
  std::optional<std::uint32_t> array_job{};
  std::optional<std::uint32_t> array_task{};
  std::optional<unsigned> restarts{};
  std::string name{};  // the job's, which its user chose
  uid_t user = 0;
  std::string node{};
  double start = 0;  // in seconds since 1970
  double end = 0;

  // Sets are stored as set_text() prints them. The cores are the job's. The GPUs, CPUs and nearness are the
  // step's.
  std::string cores{};  // slurmctld's
  std::string real_cores{};
  std::string gpus{};  // by Slurm's numbers on the node
  std::optional<unsigned> cpus{};
  std::optional<Nearness> nearness{};  // nothing without GPUs

  std::string task_plugin{};
  std::string settings{};  // as in plugstack.conf
  Usage usage{};           // the job's, for a batch script and an extern step
  std::optional<OutOfMemory> out_of_memory{};

  double seconds() const { return end - start; }
  bool operator==(const StepRecord&) const = default;
};

// A list such as 0-3,8, or a mask if the list is long. If the mask is too long as well, the text is empty,
// which means unknown.
template <typename Id>
std::string set_text(const IdSet<Id>& set) {
  constexpr std::size_t kLongestList = 100;
  constexpr std::size_t kLongestMask = 300;
  std::string text = set.list();
  if (text.size() > kLongestList) text = set.mask();
  return text.size() > kLongestMask ? "" : text;
}

// Reads what set_text() printed. Throws Error.
template <typename Id>
IdSet<Id> set_in(std::string_view text) {
  return text.starts_with("0x") ? IdSet<Id>::parse_mask(text) : IdSet<Id>::parse(text);
}

// One line of JSON, of less than 2,000 bytes.
std::string record_line(const StepRecord& record);

class LaterFormat : public Error {
 public:
  using Error::Error;
};
// Throws LaterFormat, or another exception where the line is damaged.
StepRecord parse_record_line(std::string_view line);

}  // namespace pinfold
