// Reads step records from this node's journal, or from log files.
#pragma once

#include <deque>
#include <functional>
#include <span>

#include "record/step_record.h"

namespace pinfold {

// Is called with the name of the work, and the number of items done so far.
using Progress = std::function<void(const char* what, std::size_t count)>;

struct RecordLog {
  std::deque<StepRecord> records;
  std::size_t damaged_lines = 0;
  std::size_t later_records = 0;  // in a format of a later release
};

// "-" is the standard input. Without a path it reads the journal. Throws Error where it cannot read, or finds
// no record.
RecordLog read_records(std::span<const std::string> paths, const Progress& progress);

}  // namespace pinfold
