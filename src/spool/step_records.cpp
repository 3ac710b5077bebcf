// The counts come first. A table of memos follows, in which a job uses the slot of its id modulo the table's
// size, so the table never needs cleaning. Records are overwritten in place, which works even on a full disk.
#include "spool/step_records.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace pinfold {
namespace {

using namespace std::chrono_literals;

constexpr const char* kStepsKind = "steps";
constexpr off_t kNotesLockOffset = 255;
constexpr off_t kMemosOffset = 256;
constexpr std::uint32_t kMemoSlots = 1 << 16;
constexpr int kForUpdate = O_RDWR | O_CREAT | O_NONBLOCK;

template <typename Record>
Record update_record(const Spool& spool, off_t offset, std::chrono::milliseconds patience,
                     const auto& change) {
  const File file(spool.path(kStepsKind), kForUpdate);
  lock_range(file, offset, sizeof(Record), patience);
  Record stored;
  if (pread(file.descriptor(), &stored, sizeof stored, offset) != sizeof stored) stored = {};
  Record record = stored;
  change(record);
  if (record != stored && pwrite(file.descriptor(), &record, sizeof record, offset) != sizeof record) {
    throw Error("cannot write {}: {}", file.path(), errno_text(errno));
  }
  return record;
}

}  // namespace

void add_step_counts(const Spool& spool, const StepCounts& more) {
  update_record<StepCounts>(spool, 0, 200ms, [&](StepCounts& counts) {
    counts.placed += more.placed;
    counts.refused += more.refused;
    counts.tasks_without_devices += more.tasks_without_devices;
    for (std::size_t at = 0; at < counts.tasks.size(); ++at) counts.tasks.at(at) += more.tasks.at(at);
  });
}

StepCounts read_step_counts(const Spool& spool) {
  const std::string path = spool.path(kStepsKind);
  const bool before_first_step = access(path.c_str(), F_OK) != 0 && errno == ENOENT;
  if (before_first_step) return {};
  return update_record<StepCounts>(spool, 0, 200ms, [](StepCounts&) {});
}

JobMemo update_job_memo(const Spool& spool, std::uint32_t job_id,
                        const std::function<void(JobMemo&)>& change) {
  constexpr auto kPatience = 2500ms;  // the holder may be waiting two seconds for slurmctld
  const auto offset = static_cast<off_t>(kMemosOffset + job_id % kMemoSlots * sizeof(JobMemo));
  std::optional<JobMemo> changed;
  try {
    return update_record<JobMemo>(spool, offset, kPatience, [&](JobMemo& memo) {
      if (memo.job_id != job_id) memo = {job_id};
      change(memo);
      changed = memo;
    });
  } catch (const Error&) {
    if (!changed) change(changed.emplace(JobMemo{job_id}));
    return *changed;
  }
}

// A user can forge srun's variable, but it affects only that user's own placement and --gres-flags.
pinfold_gres_flag gres_flag_of_job(const Spool& spool, std::uint32_t job_id, std::string_view from_srun,
                                   const std::function<pinfold_gres_flag()>& ask) {
  const std::vector<std::string_view> parts = split(from_srun, ":");
  std::optional<unsigned> flag;
  if (parts.size() == 2 && to_number<std::uint32_t>(parts[0]) == job_id) flag = to_number<unsigned>(parts[1]);
  const auto ask_once = [&](JobMemo& memo) {
    if (std::exchange(memo.has_gres_flag, 1) == 0) memo.gres_flag = ask();
  };
  if (!flag) flag = update_job_memo(spool, job_id, ask_once).gres_flag;
  return *flag <= PINFOLD_DISABLE_BINDING ? static_cast<pinfold_gres_flag>(*flag) : PINFOLD_NO_ANSWER;
}

void forget_job_memos(const Spool& spool) {
  [[maybe_unused]] const int failed = truncate(spool.path(kStepsKind).c_str(), kMemosOffset);
}

std::unique_ptr<File> lock_notes(const Spool& spool) {
  auto file = std::make_unique<File>(spool.path(kStepsKind), kForUpdate);
  lock_range(*file, kNotesLockOffset, 1, 5s);
  return file;
}

}  // namespace pinfold
