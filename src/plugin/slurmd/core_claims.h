// choose-cores in slurmd: it settles what the setting means on this node, and claims each job's cores before
// task/affinity makes its masks. Methods throw Error.
#pragma once

#include "pinfold/cores.h"
#include "plugin/cores/node_store.h"
#include "spool/survey.h"

namespace pinfold {

class CoreClaims {
 public:
  // Brings the map up to date with the config and the running jobs.
  CoreClaims(const pinfold_host& host, const pinfold_node& node, const Survey& survey);

  bool maps_cores() const;
  // As pinfold_daemon_claim.
  bool claim(const pinfold_launch& launch, std::span<const GresDevice> devices, unsigned* real) const;

 private:
  const pinfold_host& host_;
  Spool spool_;
  Machine machine_;
  JobTree tree_;
  CorePolicy policy_;
};

}  // namespace pinfold
