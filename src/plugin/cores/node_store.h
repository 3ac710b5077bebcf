// This node's cgroups and spool, as coremap/keeper.h needs them. It runs as root, in slurmd and in
// slurmstepd.
#pragma once

#include "pinfold/abi.h"
#include "plugin/cores/census.h"
#include "spool/spool.h"

namespace pinfold {

// The step that asks. Its directories are empty in slurmd.
struct OwnStep {
  std::string job;
  std::string step;
  pid_t stepd = 0;
  bool is_extern = false;
};

class NodeCoreStore : public CoreStore {
 public:
  NodeCoreStore(const pinfold_host& host, Spool spool, const Machine& machine, JobTree tree, OwnStep own = {})
      : host_(host),
        spool_(std::move(spool)),
        machine_(machine),
        tree_(std::move(tree)),
        own_(std::move(own)) {}

  void record(const JobCores& held) override;
  CoreCensus census() override;
  CoreCensus census_of_own_job() override;
  void remove_mark() override;
  bool has_mark() override;
  void draft_mark() override;
  void place_mark() override;
  void take_turn(const std::function<void(bool)>& work) override;
  void pause() override;
  void warn(const std::string& text) override;
  std::optional<CoreLedger> load() override;
  void save(const CoreLedger& ledger) override;

  // How long a step waits for its turn.
  std::chrono::milliseconds patience{1000};

 private:
  void or_warn(const std::function<void()>& work);

  const pinfold_host& host_;
  Spool spool_;
  const Machine& machine_;
  JobTree tree_;
  OwnStep own_;
};

}  // namespace pinfold
