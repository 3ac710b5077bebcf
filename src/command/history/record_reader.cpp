#include "command/history/record_reader.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "record/system_log.h"

namespace pinfold {
namespace {

// Any user can write to syslog under any tag, but journald records who did. So only root's entries are read.
constexpr const char* kRootsJournal = "journalctl --quiet --no-pager --all --output=cat _UID=0";

// A log has other programs' lines too. Before a record there may be a time, a host and a tag, or clush's
// prefix.
void add_line(std::string_view line, RecordLog& log) {
  const std::size_t start = line.find("{\"");
  if (start == std::string_view::npos) return;
  const std::string_view prefix = line.substr(0, start);
  const bool is_ours = prefix.empty() || prefix.find(kLogTag) != std::string_view::npos ||
                       line.find(kRecordFormatKey, start) != std::string_view::npos;
  if (!is_ours) return;
  try {
    log.records.push_back(parse_record_line(line.substr(start)));
  } catch (const LaterFormat&) {
    ++log.later_records;
  } catch (const std::exception&) {
    ++log.damaged_lines;
  }
}

// A line that is longer than any record is read in pieces, so that one endless line cannot use up the memory.
void add_lines(std::FILE* stream, const std::string& name, RecordLog& log, const Progress& progress) {
  std::array<char, 8192> line{};
  while (std::fgets(line.data(), line.size(), stream) != nullptr) {
    add_line(line.data(), log);
    progress("records read", log.records.size());
  }
  if (std::ferror(stream) != 0) throw Error("cannot read {}: {}", name, errno_text(errno));
}

void add_file(const std::string& path, RecordLog& log, const Progress& progress) {
  if (path == "-") return add_lines(stdin, "the standard input", log, progress);
  const auto close_file = [](std::FILE* file) { static_cast<void>(std::fclose(file)); };
  const std::unique_ptr<std::FILE, decltype(close_file)> file(std::fopen(path.c_str(), "re"));
  if (!file) throw Error("cannot open {}: {}", path, errno_text(errno));
  add_lines(file.get(), path, log, progress);
}

// False if it failed. The arguments are constants, so the shell sees no text of a user's.
bool run_journalctl(const std::string& arguments, const std::function<void(std::FILE*)>& read) {
  std::FILE* journal =
      popen(formatted("{} {} 2>/dev/null", kRootsJournal, arguments).c_str(), "re");  // NOLINT(cert-env33-c)
  if (journal == nullptr) return false;
  read(journal);
  return pclose(journal) == 0;
}

// To a user who may not read them, journalctl shows no entries of root's at all, and no error.
void add_journal(RecordLog& log, const Progress& progress) {
  bool sees_root = false;
  run_journalctl("--lines=1", [&](std::FILE* journal) {
    while (std::fgetc(journal) != EOF) sees_root = true;
  });
  const auto add_all = [&](std::FILE* journal) { add_lines(journal, "the journal", log, progress); };
  if (sees_root && run_journalctl(formatted("SYSLOG_IDENTIFIER={}", kLogTag), add_all)) return;
  throw Error(
      "cannot read the system's journal: that needs journalctl, and root or the group systemd-journal. "
      "Or name the log files that have the records");
}

}  // namespace

RecordLog read_records(std::span<const std::string> paths, const Progress& progress) {
  RecordLog log;
  if (paths.empty()) add_journal(log, progress);
  for (const std::string& path : paths) add_file(path, log, progress);
  if (!log.records.empty()) return log;
  if (log.later_records > 0)
    throw Error("the records are of a later release of pinfold: use that to read them");
  throw Error(
      "no step records in {}, and {} damaged line(s). A node writes them if plugstack.conf has "
      "spank_pinfold.so, without record=off",
      paths.empty() ? "the journal" : join(paths, ", "), log.damaged_lines);
}

}  // namespace pinfold
