#include <algorithm>

#include "pinfold/plan.h"

namespace pinfold {

Grants limited_to(const Grants& outer, Grants grants) {
  grants.resize(outer.size());
  for (std::size_t at = 0; at < grants.size(); ++at) grants[at] = grants[at] && outer[at];
  return grants;
}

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

std::string list_devices(std::span<const GresDevice> devices, const Grants& grants, bool granted) {
  std::vector<std::string_view> paths;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (grants[at] == granted) paths.push_back(devices[at].path);
  }
  return paths.empty() ? "none" : fmt::to_string(fmt::join(paths, ","));
}

}  // namespace pinfold
