#include "model/gres.h"

#include <algorithm>
#include <numeric>

namespace pinfold {

unsigned match_records(std::span<GresDevice> devices, std::span<const unsigned> indexes,
                       std::span<const GresRecord> records) {
  std::size_t awaited =
      std::accumulate(records.begin(), records.end(), std::size_t{0},
                      [](std::size_t sum, const GresRecord& each) { return sum + each.count; });
  std::size_t next = 0;
  unsigned index = 0;
  unsigned missing = 0;
  for (unsigned line = 0; line < records.size(); ++line) {
    const GresRecord& record = records[line];
    if (line > 0 && record.name != records[line - 1].name) index = 0;
    for (unsigned unit = 0; unit < record.count; ++unit, ++index) {
      --awaited;
      const std::size_t first = next;
      // Further files of one GRES look like the first of the next kind, so each later GRES keeps one.
      while (next < devices.size() && indexes[next] == index &&
             (next == first || (record.multiple_files && devices.size() - next > awaited))) {
        devices[next].name = record.name;
        devices[next].cores = record.cores;
        devices[next++].record = line;
      }
      if (next == first) ++missing;
    }
  }
  if (next == devices.size()) return missing;
  // The lists do not line up, as on 22.05 with shards of MultipleFiles. What is unknown is never wrong.
  for (GresDevice& device : devices) device = {device.path, device.id, "", 0, {}, {}};
  return 0;
}

void share_locations(std::span<GresDevice> devices, std::span<const GresRecord> records) {
  for (GresDevice& device : devices) {
    if (!device.location.pci.empty() || device.record >= records.size() ||
        !records[device.record].multiple_files) {
      continue;
    }
    const auto sibling = std::ranges::find_if(devices, [&](const GresDevice& other) {
      return other.record == device.record && !other.location.pci.empty();
    });
    if (sibling != devices.end()) device.location = sibling->location;
  }
}

Grants limited_to(const Grants& outer, Grants grants) {
  grants.resize(outer.size());
  for (std::size_t at = 0; at < grants.size(); ++at) grants[at] = grants[at] && outer[at];
  return grants;
}

std::string list_devices(std::span<const GresDevice> devices, const Grants& grants, bool granted) {
  std::vector<std::string_view> paths;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (grants[at] == granted) paths.push_back(devices[at].path);
  }
  return paths.empty() ? "none" : join(paths, ",");
}

std::vector<Gpu> unlisted_gpus(std::span<const Gpu> gpus, std::span<const GresDevice> devices) {
  std::vector<Gpu> unlisted;
  std::ranges::copy_if(gpus, std::back_inserter(unlisted), [&](const Gpu& gpu) {
    return std::ranges::none_of(
        devices, [&](const GresDevice& device) { return device.location.pci == gpu.location.pci; });
  });
  return unlisted;
}

}  // namespace pinfold
