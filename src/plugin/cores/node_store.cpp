#include "plugin/cores/node_store.h"

#include <unistd.h>

#include "plugin/host/host.h"
#include "spool/core_file.h"
#include "system/job_cgroups.h"

namespace pinfold {

// Steps inside the job's namespaces cannot write a record, and may outlive the extern step. So the extern
// step also leaves its record on the job's cgroup, for them.
void NodeCoreStore::record(const JobCores& held) try {
  const std::string text = record_text({held, own_.stepd, time_since_boot()});
  write_cgroup_record(own_.step, text);
  if (own_.is_extern) write_cgroup_record(own_.job, text);
} catch (const Error&) {
  // A step that was not moved needs no record: other steps go by its cpuset, as for one of task/cgroup.
  if (!is_identity(held.pairs)) throw;
}

CoreCensus NodeCoreStore::census() { return take_census(machine_, tree_, own_.step); }
CoreCensus NodeCoreStore::census_of_own_job() {
  return take_census_of_job(machine_, tree_, own_.job, own_.step);
}

void NodeCoreStore::warn(const std::string& text) { log(host_, PINFOLD_WARNING, text); }

// Only the records on the cgroups have to be right, so trouble with the spool stops nothing.
void NodeCoreStore::or_warn(const std::function<void()>& work) {
  guarded(work, [&](const std::exception& error) {
    warn(message("the map of cores stays as it is: {}", error.what()));
  });
}

void NodeCoreStore::remove_mark() { remove_identity_mark(spool_); }
bool NodeCoreStore::has_mark() { return has_identity_mark(spool_); }

void NodeCoreStore::draft_mark() {
  or_warn([&] { draft_identity_mark(spool_); });
}

void NodeCoreStore::place_mark() {
  or_warn([&] { place_identity_mark(spool_); });
}

// slurmd does not wait for the lock, since its hook holds up all other launches.
void NodeCoreStore::take_turn(const std::function<void(bool)>& work) {
  const bool in_slurmd = own_.step.empty();
  std::unique_ptr<File> lock;
  or_warn([&] { lock = lock_ledger(spool_, in_slurmd ? std::chrono::milliseconds() : patience); });
  work(lock != nullptr);
}

// Two steps that gave way to each other must not try again together.
void NodeCoreStore::pause() { usleep(50'000 + static_cast<unsigned>(own_.stepd) % 16 * 10'000); }

std::optional<CoreLedger> NodeCoreStore::load() { return read_ledger(spool_); }

void NodeCoreStore::save(const CoreLedger& ledger) {
  or_warn([&] { write_ledger(spool_, ledger); });
}

}  // namespace pinfold
