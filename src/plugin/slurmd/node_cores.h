// choose-cores in slurmd, which settles what the setting means on this node, and looks up the cores of jobs
// that run. It chooses nothing and never waits. Methods throw Error.
#pragma once

#include "plugin/cores/node_store.h"
#include "spool/survey.h"

namespace pinfold {

class NodeCores {
 public:
  // Brings the ledger up to date with the config and the running jobs.
  NodeCores(const pinfold_host& host, const pinfold_node& node, const Survey& survey);

  // Does that again if the ledger is lost or out of date. Otherwise it only reads.
  void repair() const;
  // False while each abstract core stands for itself, and the setting is off.
  bool are_mapped() const;
  // The identity for a job that has no process on the node.
  CorePairs look_up(std::uint32_t job_id, const CoreSet& cores) const;

 private:
  void publish() const;

  const pinfold_host& host_;
  Spool spool_;
  Machine machine_;
  JobTree tree_;
  CorePolicy policy_;
};

}  // namespace pinfold
