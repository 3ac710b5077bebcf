// This node's cgroups and spool, as CoreKeeper needs them. It runs as root, in slurmd and in slurmstepd.
#pragma once

#include "coremap/keeper.h"
#include "model/machine.h"
#include "pinfold/abi.h"
#include "spool/spool.h"

namespace pinfold {

// Where the node's jobs are.
struct JobTree {
  std::string mount;  // under the system's root
  bool v1 = false;
  std::vector<std::string> scopes{};  // on v2
};

// The directories of the step that asks. Both are empty in slurmd.
struct OwnGroups {
  std::string job;
  std::string step;
};

class NodeCoreStore final : public CoreStore {
 public:
  NodeCoreStore(const pinfold_host& host, Spool spool, const Machine& machine, JobTree tree,
                OwnGroups own = {})
      : host_(host),
        spool_(std::move(spool)),
        machine_(machine),
        tree_(std::move(tree)),
        own_(std::move(own)) {}

  void record(const CoreClaim& claim) override;
  CoreCensus census(bool siblings_only) override;
  void remove_mark() override;
  bool has_mark() override;
  void draft_mark() override;
  void place_mark() override;
  void locked(const std::function<void(bool)>& work) override;
  std::optional<CoreLedger> load() override;
  void save(const CoreLedger& ledger) override;
  std::chrono::seconds now() override;
  void pause() override;

 private:
  std::vector<std::string> job_groups(const char* v1_controller) const;
  void count_job(const std::string& job, CoreCensus& census) const;
  std::optional<CoreHolder> read_holder(const std::string& job, const std::string& step,
                                        CoreCensus& census) const;
  void find_jobs_without_v1_cpuset(CoreCensus& census) const;
  bool or_warn(const std::function<void()>& work) const;

  const pinfold_host& host_;
  Spool spool_;
  const Machine& machine_;
  JobTree tree_;
  OwnGroups own_;
  bool waited_in_vain_ = false;
};

}  // namespace pinfold
