// What a step's fence is, in words for slurmd's log and for the user.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "plugin/stepd/launch.h"

namespace pinfold {

class Report {
 public:
  Report(const pinfold_host& host, const pinfold_node& node)
      : host_(host), node_name_(node.name), logs_devices_(node.logs_devices) {}

  // To the log.
  void summary(const Launch& plan, const pinfold_step& step) const;
  void device_rules(pinfold_level level, unsigned task, std::span<const DeviceRule> rules) const;
  // For each task in turn. One line after the last names those away from their devices.
  void placement(const Launch& plan, unsigned task, const Grants& grants);

  // To the user, from the task's own process.
  void tell(std::string_view text) const;
  void own_binding(const Launch& plan, unsigned task, std::span<const bool> granted) const;

 private:
  const pinfold_host& host_;
  std::string node_name_;
  bool logs_devices_;
  std::vector<unsigned> remote_ranks_;
};

}  // namespace pinfold
