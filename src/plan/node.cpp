#include "pinfold/node.h"

#include <algorithm>
#include <numeric>

namespace pinfold {

// Slurm takes one core from each socket in turn.
CoreSet Reservation::cores(const Machine& machine) const {
  if (!threads.empty()) return machine.cores_of(threads);
  const Geometry& geometry = machine.geometry();
  CoreSet reserved;
  if (core_count >= geometry.cores()) return reserved;  // slurmd ignores such a count
  for (unsigned turn = 0; turn < core_count; ++turn) {
    const unsigned core = turn % geometry.sockets * geometry.cores_per_socket + turn / geometry.sockets;
    reserved.add(Core{from_first ? core : geometry.cores() - 1 - core});
  }
  return reserved;
}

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

void locate_devices(std::span<GresDevice> devices, std::span<const GresRecord> records,
                    const DeviceTree& tree) {
  for (GresDevice& device : devices) device.place = tree.locate(device.path, device.id);
  share_places(devices, records);
}

void share_places(std::span<GresDevice> devices, std::span<const GresRecord> records) {
  for (GresDevice& device : devices) {
    if (!device.place.pci.empty() || device.record >= records.size() ||
        !records[device.record].multiple_files) {
      continue;
    }
    const auto sibling = std::ranges::find_if(devices, [&](const GresDevice& other) {
      return other.record == device.record && !other.place.pci.empty();
    });
    if (sibling != devices.end()) device.place = sibling->place;
  }
}

}  // namespace pinfold
