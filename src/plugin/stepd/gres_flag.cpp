#include "plugin/stepd/gres_flag.h"

#include <fcntl.h>
#include <unistd.h>

#include <optional>

#include "base/files.h"
#include "base/text.h"

namespace pinfold {

// The file is a table of fixed size, in which a job uses the slot of its id modulo that size. So it never
// needs cleaning. A lock on the slot makes steps that start together wait for one answer.
pinfold_gres_flag remembered_gres_flag(const std::string& path, std::uint32_t job_id,
                                       pinfold_gres_flag (*ask)()) {
  constexpr std::uint32_t kSlots = 1 << 16;
  struct Slot {
    std::uint32_t job_id, flag;
  } slot{};

  std::optional<File> table;
  try {
    table.emplace(path, O_RDWR | O_CREAT);
  } catch (const Error&) {
    return ask();  // a full or read-only spool costs a call, not the step
  }
  struct flock range {};
  range.l_type = F_WRLCK;
  range.l_start = static_cast<off_t>(job_id % kSlots * sizeof slot);
  range.l_len = sizeof slot;
  fcntl(table->descriptor(), F_SETLKW, &range);
  const bool has_slot = pread(table->descriptor(), &slot, sizeof slot, range.l_start) == sizeof slot;
  const bool remembered = has_slot && slot.job_id == job_id && slot.flag <= PINFOLD_DISABLE_BINDING;
  if (!remembered) {
    slot = {job_id, ask()};
    [[maybe_unused]] const ssize_t written = pwrite(table->descriptor(), &slot, sizeof slot, range.l_start);
  }
  return static_cast<pinfold_gres_flag>(slot.flag);
}

}  // namespace pinfold
