// The device filters of a job, a step and a task.
#include <algorithm>

#include "fence/parts.h"

namespace pinfold {
namespace {

// The kernel knows a device by its numbers, so there is one entry for each pair of numbers, not each file.
DeviceFilter full_filter(const Node& node, const Grants& grants) {
  DeviceFilter filter;
  if (!node.config.cgroup.constrain_devices) return filter;
  for (std::size_t at = 0; at < node.devices.size(); ++at) {
    const GresDevice& device = node.devices[at];
    const auto same = std::ranges::find(filter, device.id, &FilterEntry::id);
    if (same == filter.end()) {
      filter.push_back({device.path, device.id, grants[at]});
    } else if (grants[at]) {
      same->allowed = true;
    }
  }
  // Another file may still reach a denied device under its former numbers.
  for (std::size_t at = 0; at < node.ids_at_start.size(); ++at) {
    const DeviceId& former = node.ids_at_start[at];
    if (grants[at] || std::ranges::find(filter, former, &FilterEntry::id) != filter.end()) continue;
    filter.push_back({node.devices[at].path, former, false});
  }
  return filter;
}

void drop_allowed(DeviceFilter& filter) {
  std::erase_if(filter, [](const FilterEntry& entry) { return entry.allowed; });
}

}  // namespace

// On v1 the job's cgroup still holds an earlier step's denials, so the allowed devices are named too.
DeviceFence job_fence(const Node& node, const Grants& grants) {
  DeviceFilter filter = full_filter(node, grants);
  if (!node.cgroup_v1) drop_allowed(filter);
  return {grants, std::move(filter)};
}

// On v2 a filter replaces those above it, so it repeats their denials.
DeviceFence inner_fence(const Node& node, const Grants& grants, const Grants& outer) {
  if (grants == outer) return {grants, {}};
  DeviceFilter filter = full_filter(node, grants);
  drop_allowed(filter);
  return {grants, std::move(filter)};
}

}  // namespace pinfold
