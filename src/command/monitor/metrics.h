// pinfold metrics: what status, check and audit find, and the steps' counters, for Prometheus.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command/audit/audit.h"
#include "command/monitor/status.h"
#include "spool/step_records.h"

namespace pinfold {

// A part that could not be read is absent, and its cause is among the errors.
struct Readings {
  NodeStatus status;
  std::optional<Findings> config_findings{};  // with the advice, and without what the site ignores
  std::optional<Audit> audit{};
  Findings job_findings{};
  std::optional<StepCounts> counters{};
  std::vector<std::string> errors{};
};

Readings take_readings(const LiveNode& node);

enum class JobLabels { left_out, included };
std::string metrics_text(const Readings& readings, JobLabels job_labels);

}  // namespace pinfold
