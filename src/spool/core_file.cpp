#include "spool/core_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "system/job_cgroups.h"

namespace pinfold {
namespace {

constexpr const char* kLedgerKind = "cores";
constexpr const char* kMarkKind = "identity";
constexpr const char* kMarkDraftKind = "identity.new";
// Raise the number when a line changes its meaning. A ledger of another format is rebuilt from the cgroups.
constexpr std::string_view kLedgerHeading = "pinfold-cores 1\n";
constexpr std::string_view kLedgerEnd = "\nend\n";

CoreChoice parse_choice(std::string_view name) {
  for (const CoreChoice choice : {CoreChoice::socket, CoreChoice::node}) {
    if (name == core_choice_name(choice)) return choice;
  }
  return CoreChoice::off;
}

// "JOB PAIRS GRANTS /CGROUP"
void add_job(std::string_view text, std::vector<JobCores>& jobs) {
  const std::size_t path = text.find('/');
  if (path == std::string_view::npos) return;
  jobs.push_back(parse_job_cores(split(text.substr(0, path), " ")));
  jobs.back().cgroup = text.substr(path);
}

}  // namespace

std::string ledger_text(const CoreLedger& ledger) {
  std::string text =
      formatted("{}setting {}\nin-effect {}\nrestriction {}\nmovable {}\ndoubt {}", kLedgerHeading,
                core_choice_name(ledger.setting), core_choice_name(ledger.in_effect), ledger.restriction,
                ledger.movable.list(), ledger.doubt);
  for (const JobCores& job : ledger.jobs) text += formatted("\njob {} {}", job_cores_text(job), job.cgroup);
  return text.append(kLedgerEnd);
}

std::optional<CoreLedger> parse_ledger(std::string_view text) try {
  if (!text.starts_with(kLedgerHeading) || !text.ends_with(kLedgerEnd)) return std::nullopt;
  CoreLedger ledger;
  for (const std::string_view line : split(text, "\n")) {
    const std::string_view key = line.substr(0, line.find(' '));
    const std::string_view value = trim(line.substr(key.size()));
    if (key == "setting") ledger.setting = parse_choice(value);
    if (key == "in-effect") ledger.in_effect = parse_choice(value);
    if (key == "restriction") ledger.restriction = value;
    if (key == "movable") ledger.movable = CoreSet::parse(value);
    if (key == "doubt") ledger.doubt = value;
    if (key == "job") add_job(value, ledger.jobs);
  }
  return ledger;
} catch (const std::exception&) {
  return std::nullopt;
}

std::optional<CoreLedger> read_ledger(const Spool& spool) {
  return parse_ledger(read_if_possible(spool.path(kLedgerKind)).value_or(""));
}

std::optional<CoreLedger> read_running_ledger(const Spool& spool) {
  std::optional<CoreLedger> ledger = read_ledger(spool);
  if (!ledger) return ledger;
  std::erase_if(ledger->jobs, [](const JobCores& job) {
    try {
      return !has_processes(job.cgroup);
    } catch (const Error&) {
      return false;
    }
  });
  return ledger;
}

void write_ledger(const Spool& spool, const CoreLedger& ledger) {
  replace_file(spool.path(kLedgerKind), ledger_text(ledger), 0644);
}

// The lock is on a file of its own, since any user can open the ledger and could lock that.
std::unique_ptr<File> lock_ledger(const Spool& spool, std::chrono::milliseconds patience) {
  auto file = std::make_unique<File>(spool.path("cores-lock"), O_WRONLY | O_CREAT | O_NONBLOCK);
  lock_range(*file, 0, 0, patience);
  return file;
}

bool has_identity_mark(const Spool& spool) { return is_present(spool.path(kMarkKind)); }

void draft_identity_mark(const Spool& spool) {
  const File draft(spool.path(kMarkDraftKind), O_WRONLY | O_CREAT | O_NONBLOCK);
}

void place_identity_mark(const Spool& spool) {
  const std::string path = spool.path(kMarkKind);
  const std::string draft = spool.path(kMarkDraftKind);
  if (rename(draft.c_str(), path.c_str()) != 0 && errno != ENOENT)
    throw SystemError(errno, "cannot write {}", path);
}

// On a spool that has become read-only, unlink() fails even where there is no file.
void remove_identity_mark(const Spool& spool) {
  for (const std::string& path : {spool.path(kMarkDraftKind), spool.path(kMarkKind)}) {
    if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) continue;
    if (unlink(path.c_str()) != 0 && errno != ENOENT) throw SystemError(errno, "cannot write {}", path);
  }
}

}  // namespace pinfold
