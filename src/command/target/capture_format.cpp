#include "command/target/capture_format.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/files.h"
#include "command/slurmconf/release.h"
#include "command/target/capture_facts.h"
#include "command/target/topology_source.h"

namespace pinfold {
namespace {

constexpr const char* kIndex = "capture.json";
constexpr const char* kTopology = "topology.xml";
constexpr std::size_t kLargestIndex = std::size_t{16} << 20U;
constexpr int kDeepestIndex = 32;

// The JSON library copies and frees nested values by recursion, so deep nesting could overflow the stack.
void check_depth(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char each = json[at];
    if (each == '"') in_string = !in_string;
    if (in_string && each == '\\') ++at;
    if (in_string) continue;
    if (each == '[' || each == '{') ++depth;
    if (each == ']' || each == '}') --depth;
    if (depth > kDeepestIndex) throw Error("it nests deeper than the limit of {} levels", kDeepestIndex);
  }
}

std::string file_name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// A name for the copy of a config file, which is unique in the capture and safe in any file system.
std::string name_for_copy(const std::string& path, std::set<std::string>& taken) {
  std::string plain = file_name_of(path).substr(0, 100);
  const auto is_odd = [](unsigned char each) {
    return std::isalnum(each) == 0 && each != '.' && each != '-';
  };
  std::ranges::replace_if(plain, is_odd, '_');
  std::string name = plain;
  for (std::size_t number = taken.size(); !taken.insert(name).second; ++number) {
    name = formatted("{}-{}", number, plain);
  }
  return name;
}

ConfigFiles::Contents read_configs(const std::map<std::string, std::string>& names,
                                   const ReadCaptureFile& read) {
  ConfigFiles::Contents contents;
  // slurm.conf, gres.conf and cgroup.conf may each be as large as the limit, with what they include.
  std::size_t total = 0;
  for (const auto& [path, name] : names) {
    // Only the file name is used, so that a hostile capture cannot name a file outside its directory.
    std::string content = read(file_name_of(name), kLargestConfig);
    total += content.size();
    if (total > 3 * kLargestConfig) {
      throw Error("{} is larger than the limit of {} MiB", "the capture's config", 3 * kLargestConfig >> 20U);
    }
    contents[restored_name(path)] = std::move(content);
  }
  return contents;
}

// What capture.json has.
struct CaptureIndex {
  std::map<std::string, std::string> config_files;  // each config's path, and the name of its copy
  std::string node;
  std::string slurm_conf;
  unsigned release = 0;
  CpuSet performance_cpus;
  HostFacts facts;
};

CaptureIndex parse_index(const std::string& text, const std::string& path) {
  int format = 0;
  try {
    check_depth(text);
    const StoredJson json = StoredJson::parse(text);
    format = json.at("format").get<int>();
    if (format >= 1 && format <= kCaptureFormat) {
      return {json.at("config_files").get<std::map<std::string, std::string>>(),
              restored_name(json.at("node").get<std::string>()),
              restored_name(json.at("slurm_conf").get<std::string>()),
              parse_release(json.at("slurm_release").get<std::string>()),
              CpuSet::parse(json.at("performance_cpus").get<std::string>()),
              restored_facts(json.at("facts"))};
    }
  } catch (const std::exception& error) {
    throw Error("{} is damaged: {}", path, error.what());
  }
  throw Error("the capture has format {}, and this pinfold reads up to {}", format, kCaptureFormat);
}

}  // namespace

std::vector<std::string> save_capture(const TargetNode& target, const std::string& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) throw Error("cannot write {}: {}", directory, error.message());
  if (!list_directory(directory).empty()) {
    throw Error("{} is not empty, and a capture overwrites nothing", directory);
  }
  const auto write = [&](const std::string& name, std::string_view content) {
    File(formatted("{}/{}", directory, name), O_WRONLY | O_CREAT | O_EXCL).write_all(content);
  };

  Json index{{"format", kCaptureFormat},
             {"pinfold", PINFOLD_VERSION},
             {"node", stored_name(target.configured.value().node)},
             {"slurm_release", release_text(target.release)},
             {"slurm_conf", stored_name(target.slurm_conf)},
             {"config_files", Json::object()},
             {"performance_cpus", target.hwloc.performance_cpus().list()},
             {"facts", stored_facts(target.facts)}};
  std::vector<std::string> names{kIndex, kTopology};
  std::set<std::string> taken(names.begin(), names.end());
  for (const auto& [path, content] : target.files.contents()) {
    const std::string& name = names.emplace_back(name_for_copy(path, taken));
    write(name, content);
    index["config_files"][stored_name(path)] = name;
  }
  write(kTopology, topology_xml(target.hwloc));
  write(kIndex, json_text(index));  // last, so that a capture that was cut short does not open
  return names;
}

TargetNode read_capture(const std::string& directory, const ReadCaptureFile& read) {
  CaptureIndex index = parse_index(read(kIndex, kLargestIndex), formatted("{}/{}", directory, kIndex));
  ConfiguredNode configured;
  configured.node = index.node;
  return {index.release,
          index.slurm_conf,
          ConfigFiles(read_configs(index.config_files, read)),
          std::move(configured),
          load_topology_xml(read(kTopology, kLargestConfig), index.performance_cpus),
          std::move(index.facts)};
}

bool is_capture(const std::string& directory) { return is_present(directory + "/" + kIndex); }

TargetNode load_capture(const std::string& directory) {
  return read_capture(directory, [&](const std::string& name, std::size_t limit) {
    return read_file(formatted("{}/{}", directory, name), limit);
  });
}

}  // namespace pinfold
