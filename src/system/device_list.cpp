#include "system/device_list.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

namespace pinfold {
namespace {

// New keys and new kinds of line need no new number, since readers pass over what they do not know.
constexpr std::string_view kDeviceListHeading = "pinfold-devices 1\n";
constexpr std::string_view kPathKey = " path=";  // comes last, and takes the rest of its line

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

struct flock whole_file_lock(short type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  return lock;
}

// Only who may write the file can take a write lock, so no user can make a stale list seem current.
bool has_write_lock(const File& file) {
  struct flock lock = whole_file_lock(F_RDLCK);
  return fcntl(file.descriptor(), F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
}

bool is_file_at(const File& file, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(file.descriptor(), &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

std::string device_list_path(std::string_view spool_directory, std::string_view node) {
  return formatted("{}/pinfold-{}.devices", spool_directory, node);
}

void DeviceListKeeper::keep(const std::string& path, std::span<const GresDevice> devices) {
  std::string content = device_list_text(devices);
  if (locked_ && content == content_ && is_file_at(*locked_, path)) return;

  locked_.reset();  // should the rest fail, the old list must not pass for current
  const std::string draft_path = path + ".new";
  unlink(draft_path.c_str());
  auto draft = std::make_unique<File>(draft_path, O_WRONLY | O_CREAT | O_EXCL);
  draft->write_all(content);
  // This kind of lock survives the fork by which slurmd becomes a daemon. Users may read the file only once
  // it is locked, or a read lock of theirs could get in the way.
  struct flock lock = whole_file_lock(F_WRLCK);
  if (fcntl(draft->descriptor(), F_OFD_SETLK, &lock) != 0 || fchmod(draft->descriptor(), 0644) != 0 ||
      rename(draft_path.c_str(), path.c_str()) != 0) {
    throw Error("cannot write {}: {}", path, errno_text(errno));
  }
  locked_ = std::move(draft);
  content_ = std::move(content);
}

std::optional<std::vector<GresDevice>> read_device_list(const std::string& path) try {
  const File file(path, O_RDONLY | O_NONBLOCK);
  if (!has_write_lock(file)) return std::nullopt;
  const std::string text = file.read_all(kLargestKernelFile);
  if (!text.starts_with(kDeviceListHeading) || !text.ends_with('\n')) return std::nullopt;
  std::vector<GresDevice> devices;
  for (const std::string_view line : split(text, "\n")) {
    if (line.starts_with("device ")) devices.push_back(device_from_line(line));
  }
  return devices;
} catch (const std::exception&) {
  return std::nullopt;  // missing or damaged: the caller has the driver's files to fall back on
}

}  // namespace pinfold
