#include "system/device_list.h"

#include <algorithm>

#include "system/held_file.h"

namespace pinfold {
namespace {

// New keys and new kinds of line need no new number, since readers pass over what they do not know.
constexpr std::string_view kDeviceListHeading = "pinfold-devices 1\n";
constexpr std::string_view kPathKey = " path=";  // comes last, and takes the rest of its line

// Throws Error, or std::bad_optional_access, on a line that is damaged.
GresDevice device_from_line(std::string_view line) {
  const std::size_t path_start = std::min(line.find(kPathKey), line.size());
  const std::vector<std::string_view> words = split(line.substr(0, path_start), " ");
  const auto value = [&](std::string_view key) {
    const auto word =
        std::ranges::find_if(words, [&](std::string_view each) { return each.starts_with(key); });
    return word == words.end() ? std::string_view() : word->substr(key.size());
  };
  const auto number_of = [&](std::string_view key) { return to_number<unsigned>(value(key)).value(); };

  GresDevice device;
  device.path = line.substr(path_start + kPathKey.size());
  device.id = {value("type=") == "b", number_of("major="), number_of("minor=")};
  device.name = value("name=");
  device.index = number_of("index=");
  device.record = number_of("record=");
  device.cores = CoreSet::parse(value("cores="));
  device.location = {std::string(value("pci=")), CpuSet::parse(value("cpus="))};
  return device;
}

}  // namespace

std::string device_list_path(std::string_view spool_directory, std::string_view node) {
  return formatted("{}/pinfold-{}.devices", spool_directory, node);
}

std::string device_list_text(std::span<const GresDevice> devices) {
  std::string text(kDeviceListHeading);
  for (const GresDevice& device : devices) {
    text +=
        formatted("device name={} index={} record={} type={} major={} minor={} cores={} pci={} cpus={}{}{}\n",
                  device.name, device.index, device.record, device.id.block ? 'b' : 'c', device.id.major,
                  device.id.minor, device.cores.list(), device.location.pci, device.location.cpus.list(),
                  kPathKey, device.path);
  }
  return text;
}

std::optional<std::vector<GresDevice>> read_device_list(const std::string& path) try {
  const std::string text = read_held_file(path).value_or("");
  if (!text.starts_with(kDeviceListHeading) || !text.ends_with('\n')) return std::nullopt;
  std::vector<GresDevice> devices;
  for (const std::string_view line : split(text, "\n")) {
    if (line.starts_with("device ")) devices.push_back(device_from_line(line));
  }
  return devices;
} catch (const std::exception&) {
  return std::nullopt;  // damaged: the caller has the driver's files to fall back on
}

}  // namespace pinfold
