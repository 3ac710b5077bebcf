#include "plugin/stepd/job_table.h"

#include <fcntl.h>
#include <unistd.h>

#include <functional>
#include <optional>

#include "base/files.h"
#include "base/text.h"

namespace pinfold {
namespace {

struct JobSlot {
  std::uint32_t job_id = 0;
  std::uint8_t gres_flag = 0;
  std::uint8_t has_gres_flag = 0;
  std::uint16_t line_hash = 0;  // 0 until a line is logged

  bool operator==(const JobSlot&) const = default;
};

// The file is a table of fixed size, in which a job uses the slot of its id modulo that size. So it never
// needs cleaning. A lock on the slot makes steps that start together take turns.
JobSlot update_slot(const std::string& path, std::uint32_t job_id, const auto& change) {
  constexpr std::uint32_t kSlots = 1 << 16;
  JobSlot slot{job_id};
  std::optional<File> table;
  try {
    table.emplace(path, O_RDWR | O_CREAT);
  } catch (const Error&) {
    change(slot);  // a full or read-only spool must not cost the step
    return slot;
  }
  struct flock range {};
  range.l_type = F_WRLCK;
  range.l_start = static_cast<off_t>(job_id % kSlots * sizeof slot);
  range.l_len = sizeof slot;
  fcntl(table->descriptor(), F_SETLKW, &range);

  JobSlot stored;
  const bool is_whole = pread(table->descriptor(), &stored, sizeof stored, range.l_start) == sizeof stored;
  if (is_whole && stored.job_id == job_id) slot = stored;
  change(slot);
  if (slot == stored) return slot;
  [[maybe_unused]] const ssize_t written = pwrite(table->descriptor(), &slot, sizeof slot, range.l_start);
  return slot;
}

}  // namespace

pinfold_gres_flag remembered_gres_flag(const std::string& path, std::uint32_t job_id,
                                       pinfold_gres_flag (*ask)()) {
  const JobSlot answered = update_slot(path, job_id, [&](JobSlot& slot) {
    if (slot.has_gres_flag == 1 && slot.gres_flag <= PINFOLD_DISABLE_BINDING) return;
    slot.gres_flag = ask();
    slot.has_gres_flag = 1;
  });
  return static_cast<pinfold_gres_flag>(answered.gres_flag);
}

bool is_new_job_line(const std::string& path, std::uint32_t job_id, const std::string& line) {
  const auto hash = static_cast<std::uint16_t>(std::hash<std::string>()(line) % UINT16_MAX + 1);
  bool is_new = true;
  update_slot(path, job_id, [&](JobSlot& slot) {
    is_new = slot.line_hash != hash;
    slot.line_hash = hash;
  });
  return is_new;
}

}  // namespace pinfold
