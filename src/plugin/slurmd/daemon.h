// pinfold inside slurmd, as root. It surveys the node, logs what it finds, and leaves the survey for the
// steps.
#pragma once

#include <mutex>
#include <string>

#include "plugin/host/surveying.h"
#include "plugin/slurmd/node_cores.h"
#include "spool/slurmd_state.h"

namespace pinfold {

class Daemon {
 public:
  explicit Daemon(const pinfold_host& host) : host_(host) {}

  void start(const pinfold_node& node);
  // Rewrites damaged files, and notices a new config where slurmd can get one without a restart.
  void before_launch(const pinfold_node& node, unsigned slurmctld_cores);
  // As in abi.h.
  void take_settings(const pinfold_node& node);
  bool maps_cores();
  CorePairs look_up(std::uint32_t job_id, const CoreSet& cores);

  const pinfold_host& host() const { return host_; }

 private:
  bool survey_if_changed(const pinfold_node& node);
  void renew_core_policy(const pinfold_node& node);
  void report(const pinfold_node& node, bool has_device_files);
  void report_gres(const SlurmGres& gres) const;
  void report_freed_cores(const NodeConfig& config, const Machine& machine);
  void leave_files(const pinfold_node& node, unsigned slurmctld_cores);

  const pinfold_host& host_;
  std::mutex mutex_;
  std::string key_;          // of the numbering in `topology_`
  std::string fingerprint_;  // of all that was last reported
  Topology topology_;
  Survey survey_;
  std::string encoded_survey_;
  SlurmdStateKeeper state_;
  CoreSet reserved_;
  std::optional<NodeCores> cores_;
};

}  // namespace pinfold
