#include <algorithm>

#include "plan/plan.h"

namespace pinfold {

// The kernel knows numbers, not names, so there is one rule for each pair of numbers.
std::vector<DeviceRule> plan_devices(std::span<const GresDevice> devices, std::span<const DeviceId> known_ids,
                                     const Grants& grants) {
  std::vector<DeviceRule> rules;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    const auto same = std::ranges::find(rules, devices[at].id, &DeviceRule::id);
    if (same == rules.end()) {
      rules.push_back({devices[at].path, devices[at].id, grants[at]});
    } else if (grants[at]) {
      same->allowed = true;
    }
  }
  // Another file may still reach a denied device under its former numbers.
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (grants[at] || known_ids[at] == devices[at].id) continue;
    if (std::ranges::find(rules, known_ids[at], &DeviceRule::id) == rules.end()) {
      rules.push_back({devices[at].path, known_ids[at], false});
    }
  }
  return rules;
}

}  // namespace pinfold
