#include "command/monitor/loaded_programs.h"

#include <fstream>
#include <map>
#include <sstream>

#include "base/files.h"
#include "base/text.h"
#include "command/target/plugin_version.h"
#include "system/process_files.h"
#include "system/root.h"

namespace pinfold {
namespace {

struct MappedFile {
  std::string path;
  std::string addresses;  // of some mapping of it
  bool is_unlinked = false;
};

// By their names. A line is "ADDRESSES MODE OFFSET DEVICE INODE PATH".
std::map<std::string, MappedFile> mapped_files(std::string_view maps) {
  constexpr std::string_view kUnlinked = " (deleted)";
  std::map<std::string, MappedFile> files;
  for (std::string_view line : split(maps, "\n")) {
    const std::size_t slash = line.find('/');
    if (slash == std::string_view::npos) continue;
    const bool is_unlinked = line.ends_with(kUnlinked);
    if (is_unlinked) line.remove_suffix(kUnlinked.size());
    // The list pads an address with zeros, and map_files does not.
    const auto bounds = split(line.substr(0, line.find(' ')), "-");
    const auto address = [&](std::size_t at) {
      return to_number<std::uint64_t>(bounds.at(at), 16).value_or(0);
    };
    MappedFile file{std::string(line.substr(slash)), formatted("{:x}-{:x}", address(0), address(1)),
                    is_unlinked};
    files.emplace(file_name_of(line), std::move(file));
  }
  return files;
}

// Not read_file(), since the kernel shows a mapped file only through a link.
std::optional<std::string> content_behind(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  std::ostringstream content;
  if (!(content << file.rdbuf())) return std::nullopt;
  return content.str();
}

// In a container even root may not open map_files.
std::optional<std::string> content_in_memory(pid_t pid, const MappedFile& file) {
  auto content = content_behind(rooted(formatted("/proc/{}/map_files/{}", pid, file.addresses)));
  if (!content && !file.is_unlinked) return content_behind(file.path);
  return content;
}

}  // namespace

std::optional<LoadedPrograms> loaded_programs(const RunningSlurmd& slurmd) {
  constexpr std::string_view kTask = "task_";
  const auto maps = read_process_file(slurmd.pid, "maps");
  if (!maps || maps->empty()) return std::nullopt;
  LoadedPrograms loaded;
  for (const auto& [name, file] : mapped_files(*maps)) {
    const bool is_task_plugin = name.starts_with(kTask) && name.ends_with(".so");
    // Every slurmd has such a plugin, and a plugin loads only into its own release.
    const bool tells_version = name.starts_with("auth_") && name.ends_with(".so");
    const bool is_watched = is_task_plugin || name.starts_with("slurmd") || name.starts_with("spank_pinfold");
    if (name == "spank_pinfold_slurmd.so") loaded.spank_plugin_works_alone = true;
    if (!is_watched && !tells_version) continue;

    const auto content = content_in_memory(slurmd.pid, file);
    if (tells_version && content) loaded.slurm_version = plugin_version(*content);
    if (is_task_plugin)
      loaded.task_plugins.push_back("task/" + name.substr(kTask.size(), name.rfind('.') - kTask.size()));
    // A package that was installed again as it was needs no restart.
    if (is_watched && (!content || content != content_behind(file.path))) loaded.replaced.push_back(name);
  }
  return loaded;
}

}  // namespace pinfold
