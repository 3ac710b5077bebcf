#include "command/subject/capture_format.h"

#include <hwloc.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "command/slurmconf/release.h"
#include "command/subject/json.h"

namespace pinfold {
namespace {

constexpr const char* kIndex = "capture.json";
constexpr const char* kTopology = "topology.xml";

template <typename Value>
Json or_null(const std::optional<Value>& value, const auto& convert) {
  return value ? Json(convert(*value)) : Json(nullptr);
}

auto unless_null(const Json& json, const auto& convert) {
  return json.is_null() ? std::nullopt : std::optional(convert(json));
}

Json location_json(const Location& place) { return {{"pci", place.pci}, {"cpus", place.cpus.list()}}; }

Location location_from(const Json& json) {
  return {json.at("pci"), CpuSet::parse(json.at("cpus").get<std::string>())};
}

Json facts_json(const Facts& facts) {
  Json json{
      {"topology_only", facts.topology_only}, {"gpus", Json::array()}, {"device_files", Json::object()}};
  for (const Gpu& gpu : facts.gpus) {
    json["gpus"].push_back({{"place", location_json(gpu.location)}, {"file", gpu.file}});
  }
  for (const auto& [path, file] : facts.files) {
    const auto id_json = [](const DeviceId& id) {
      return Json{{"block", id.block}, {"major", id.major}, {"minor", id.minor}};
    };
    json["device_files"][path] = {
        {"id", or_null(file.id, id_json)}, {"place", location_json(file.location)}, {"remade", file.remade}};
  }
  json["cgroup_controllers"] = or_null(facts.cgroup_controllers, std::identity());
  json["slurm_plugin_version"] = or_null(facts.slurm_plugin_version, release_text);
  json["pinfold_plugin_version"] = or_null(facts.pinfold_plugin_version, release_text);
  json["controller"] = or_null(facts.slurmctld, [](const SlurmctldNode& node) {
    return Json{{"sockets", node.geometry.sockets},
                {"cores_per_socket", node.geometry.cores_per_socket},
                {"threads_per_core", node.geometry.threads_per_core},
                {"cpus", node.geometry.cpus},
                {"core_spec_count", node.reservation.core_count},
                {"cpu_spec_list", node.reservation.threads.list()}};
  });
  return json;
}

Facts facts_from(const Json& json) {
  Facts facts;
  facts.topology_only = json.at("topology_only");
  for (const Json& gpu : json.at("gpus"))
    facts.gpus.push_back({location_from(gpu.at("place")), gpu.at("file")});
  for (const auto& [path, file] : json.at("device_files").items()) {
    const auto id_from = [](const Json& id) {
      return DeviceId{id.at("block"), id.at("major"), id.at("minor")};
    };
    facts.files[path] = {unless_null(file.at("id"), id_from), location_from(file.at("place")),
                         file.at("remade")};
  }
  facts.cgroup_controllers = unless_null(
      json.at("cgroup_controllers"), [](const Json& names) { return names.get<std::vector<std::string>>(); });
  facts.slurm_plugin_version = unless_null(json.at("slurm_plugin_version"), parse_release);
  facts.pinfold_plugin_version = unless_null(json.at("pinfold_plugin_version"), parse_release);
  facts.slurmctld = unless_null(json.at("controller"), [](const Json& node) {
    return SlurmctldNode{
        {node.at("sockets"), node.at("cores_per_socket"), node.at("threads_per_core"), node.at("cpus")},
        {node.at("core_spec_count"), ThreadSet::parse(node.at("cpu_spec_list").get<std::string>())}};
  });
  return facts;
}

std::string topology_xml(const Hwloc& hwloc) {
  char* buffer = nullptr;
  int size = 0;
  if (hwloc_topology_export_xmlbuffer(hwloc.get(), &buffer, &size, 0) != 0) {
    throw Error("cannot write {}: {}", kTopology, errno_text(errno));
  }
  std::string xml(buffer);
  hwloc_free_xmlbuffer(hwloc.get(), buffer);
  return xml;
}

Subject subject_from(const Json& index, const std::string& directory) {
  const int format = index.at("format");
  if (format < 1 || format > kCaptureFormat) {
    throw Error("the capture has format {}, and this pinfold reads up to {}", format, kCaptureFormat);
  }
  ConfigFiles::Contents contents;
  for (const auto& [path, stored] : index.at("config_files").items()) {
    // A capture from elsewhere must not lead out of its directory.
    contents[path] =
        read_file(directory / std::filesystem::path(stored.get<std::string>()).filename(), kLargestConfig);
  }
  Site site;
  site.node = index.at("node");
  return {parse_release(index.at("slurm_release")),
          index.at("slurm_conf"),
          ConfigFiles(std::move(contents)),
          std::move(site),
          Hwloc::of_xml(read_file(directory + "/" + kTopology, kLargestConfig),
                        CpuSet::parse(index.at("performance_cpus").get<std::string>())),
          facts_from(index.at("facts"))};
}

}  // namespace

std::vector<std::string> save_capture(const Subject& subject, const std::string& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) throw Error("cannot write {}: {}", directory, error.message());
  if (!list_directory(directory).empty()) {
    throw Error("{} is not empty, and a capture overwrites nothing", directory);
  }

  Json index{{"format", kCaptureFormat},
             {"pinfold", PINFOLD_VERSION},
             {"node", subject.site.value().node},
             {"slurm_release", release_text(subject.release)},
             {"slurm_conf", subject.slurm_conf},
             {"config_files", Json::object()},
             {"performance_cpus", subject.hwloc.performance_cpus().list()},
             {"facts", facts_json(subject.facts)}};
  std::vector<std::string> names{kIndex, kTopology};
  for (const auto& [path, content] : subject.files.contents()) {
    std::string name = std::filesystem::path(path).filename();
    while (std::ranges::find(names, name) != names.end()) name = formatted("{}-{}", names.size(), name);
    replace_file(formatted("{}/{}", directory, name), content);
    index["config_files"][path] = names.emplace_back(name);
  }
  replace_file(directory + "/" + kTopology, topology_xml(subject.hwloc));
  replace_file(directory + "/" + kIndex, json_text(index));
  return names;
}

Subject load_capture(const std::string& directory) {
  const std::string path = directory + "/" + kIndex;
  try {
    return subject_from(Json::parse(read_file(path)), directory);
  } catch (const Json::exception& error) {
    throw Error("{} is damaged: {}", path, error.what());
  }
}

}  // namespace pinfold
