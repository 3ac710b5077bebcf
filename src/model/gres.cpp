#include "model/gres.h"

#include <algorithm>

namespace pinfold {

std::optional<unsigned> match_records(std::span<GresDevice> devices, std::span<const GresRecord> records) {
  std::size_t gres_left = 0;
  for (const GresRecord& record : records) gres_left += record.count;
  std::size_t next = 0;
  unsigned index = 0;
  unsigned missing = 0;
  for (unsigned line = 0; line < records.size(); ++line) {
    const GresRecord& record = records[line];
    if (line > 0 && record.name != records[line - 1].name) index = 0;
    for (unsigned unit = 0; unit < record.count; ++unit, ++index) {
      --gres_left;
      const std::size_t first = next;
      for (; next < devices.size() && devices[next].index == index; ++next) {
        // Indexes start at 0 for each name, so a second file with index 0 may belong to the next name. A GRES
        // therefore takes further files only while enough are left for all GRES after it.
        const bool takes_another = record.multiple_files && devices.size() - next > gres_left;
        if (next > first && !takes_another) break;
        devices[next].name = record.name;
        devices[next].cores = record.cores;
        devices[next].record = line;
      }
      if (next == first) ++missing;
    }
  }
  if (next == devices.size()) return missing;
  // The lists do not line up, as on 22.05 with shards of MultipleFiles. A wrong Cores= would do more harm
  // than none.
  for (GresDevice& device : devices) {
    device.name.clear();
    device.cores = {};
    device.record = 0;
  }
  return std::nullopt;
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

bool Gres::granted(const Grants& grants) const {
  return std::ranges::all_of(files, [&](std::size_t file) { return file < grants.size() && grants[file]; });
}

void Gres::grant(Grants& grants) const {
  for (const std::size_t file : files) grants[file] = true;
}

// A MIG instance has three files: its GPU's, its GPU instance's and its own. Slurm lists a file once, under
// the first instance that has it.
std::vector<Gres> group_gres(std::span<const GresDevice> devices) {
  constexpr std::size_t kMigFiles = 3;
  std::vector<Gres> all;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    const bool continues =
        at > 0 && devices[at].index == devices[at - 1].index && devices[at].name == devices[at - 1].name;
    if (!continues) all.emplace_back();
    all.back().files.push_back(at);
  }
  for (std::size_t at = 1; at < all.size(); ++at) {
    std::vector<std::size_t>& files = all[at].files;
    const std::vector<std::size_t>& earlier = all[at - 1].files;
    const bool lacks_its_gpu = devices[files.front()].path.find("nvidia-cap") != std::string::npos;
    if (!lacks_its_gpu || files.size() >= kMigFiles || earlier.size() != kMigFiles) continue;
    files.insert(files.begin(), earlier.begin(), earlier.end() - std::ssize(files));
  }
  return all;
}

std::vector<Gres> granted_gres(std::span<const GresDevice> devices, const Grants& grants,
                               std::string_view name) {
  std::vector<Gres> all = group_gres(devices);
  std::erase_if(all,
                [&](const Gres& gres) { return gres.device(devices).name != name || !gres.granted(grants); });
  return all;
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

std::string list_device_ranges(std::span<const GresDevice> devices, const Grants& grants) {
  struct Family {
    std::string_view stem;
    IdSet<unsigned> numbers{};  // empty for a path that ends in none
  };
  std::vector<Family> families;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    if (!grants[at]) continue;
    const std::string_view path = devices[at].path;
    const std::string_view digits = path.substr(path.find_last_not_of("0123456789") + 1);
    const auto ending = to_number<std::uint16_t>(digits);
    if (!ending || (digits.size() > 1 && digits.front() == '0')) {
      families.push_back({path});
      continue;
    }
    const std::string_view stem = path.substr(0, path.size() - digits.size());
    const auto same = std::ranges::find_if(
        families, [&](const Family& family) { return family.stem == stem && !family.numbers.empty(); });
    Family& family = same == families.end() ? families.emplace_back(Family{stem}) : *same;
    family.numbers.add(*ending);
  }
  std::vector<std::string> names;
  for (const auto& [stem, numbers] : families) {
    const std::string list = numbers.list();
    names.push_back(numbers.size() > 1 ? formatted("{}[{}]", stem, list) : formatted("{}{}", stem, list));
  }
  return names.empty() ? "none" : join(names, ",");
}

std::vector<PciGpu> unlisted_gpus(std::span<const PciGpu> gpus, std::span<const GresDevice> devices) {
  std::vector<PciGpu> unlisted;
  std::ranges::copy_if(gpus, std::back_inserter(unlisted), [&](const PciGpu& gpu) {
    return std::ranges::none_of(
        devices, [&](const GresDevice& device) { return device.location.pci == gpu.location.pci; });
  });
  return unlisted;
}

}  // namespace pinfold
