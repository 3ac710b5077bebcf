#include "spool/slurmd_state.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace pinfold {
namespace {

constexpr const char* kStateKind = "devices";
// New keys and new kinds of line need no new number, since readers ignore what they do not know.
constexpr std::string_view kHeading = "pinfold-devices 1\n";
constexpr std::string_view kPathKey = " path=";  // comes last, and takes the rest of its line

std::string state_text(const SlurmdState& state) {
  std::string text =
      formatted("{}version {}\nenforces {}\n", kHeading, state.version, join(state.fences, " "));
  text += formatted("settings {}\n", printable(join(state.settings, " ")));
  for (const GresDevice& device : state.devices) {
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
  const std::string_view fields = line.substr(0, path_start);
  const auto value = [&](std::string_view key) { return value_after(fields, key, ' ').value_or(""); };
  const auto number_of = [&](std::string_view key) { return to_number<unsigned>(value(key)).value(); };

  GresDevice device;
  device.path = line.substr(path_start + kPathKey.size());
  device.id = {value("type=") == "b", number_of("major="), number_of("minor=")};
  device.name = value("name=");
  device.index = number_of("index=");
  device.record = number_of("record=");
  device.cores = CoreSet::parse(value("cores="));
  device.location = {value("pci="), CpuSet::parse(value("cpus="))};
  return device;
}

// A write lock needs write access to the file, so no user can make a stale file seem current.
bool has_write_lock(const File& file) {
  struct flock lock {};
  lock.l_type = F_RDLCK;
  return fcntl(file.descriptor(), F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
}

bool is_file_at(const File& file, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(file.descriptor(), &opened) == 0 && lstat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace

void SlurmdStateKeeper::keep(const Spool& spool, const SlurmdState& state) {
  const std::string path = spool.path(kStateKind);
  std::string text = state_text(state);
  if (locked_ && text == text_ && is_file_at(*locked_, path)) return;

  locked_.reset();  // if the rest fails, readers must not take the old file for current
  const std::string draft_path = path + ".new";
  unlink(draft_path.c_str());
  auto draft = std::make_unique<File>(draft_path, O_WRONLY | O_CREAT | O_EXCL);
  draft->write_all(text);
  // The lock survives the fork by which slurmd becomes a daemon. Users may read the file only once it is
  // locked, or a lock of theirs could get in the way.
  lock_range(*draft, 0, 0, {});
  if (fchmod(draft->descriptor(), 0644) != 0 || rename(draft_path.c_str(), path.c_str()) != 0) {
    throw Error("cannot write {}: {}", path, errno_text(errno));
  }
  locked_ = std::move(draft);
  text_ = std::move(text);
}

std::optional<SlurmdState> read_slurmd_state(const Spool& spool) try {
  const File file(spool.path(kStateKind), O_RDONLY | O_NONBLOCK);
  if (!has_write_lock(file)) return std::nullopt;
  const std::string text = file.read_all(kLargestKernelFile);
  if (!text.starts_with(kHeading) || !text.ends_with('\n')) return std::nullopt;
  SlurmdState state;
  for (const std::string_view line : split(text, "\n")) {
    const std::vector<std::string_view> fields = split(line, " ");
    if (line.starts_with("version ")) state.version = fields.back();
    if (line.starts_with("enforces ")) state.fences = {fields.begin() + 1, fields.end()};
    if (line.starts_with("settings ")) state.settings = {fields.begin() + 1, fields.end()};
    if (line.starts_with("device ")) state.devices.push_back(device_from_line(line));
  }
  return state;
} catch (const std::exception&) {
  return std::nullopt;  // absent or damaged: the caller has the config and the driver to fall back on
}

}  // namespace pinfold
