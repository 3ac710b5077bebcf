#include "command/target/capture_facts.h"

#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

// Nothing if the key is null or absent. An earlier pinfold's capture lacks the newer keys.
auto optional_at(const StoredJson& json, const char* key, const auto& convert) {
  const auto found = json.find(key);
  return found == json.end() || found->is_null() ? std::nullopt : std::optional(convert(*found));
}

template <typename Value>
std::optional<Value> optional_at(const StoredJson& json, const char* key) {
  return optional_at(json, key, [](const StoredJson& value) { return value.get<Value>(); });
}

std::string name_from(const StoredJson& json) { return restored_name(json.get<std::string>()); }
CpuSet cpus_from(const StoredJson& json) { return CpuSet::parse(json.get<std::string>()); }
unsigned release_from(const StoredJson& json) { return parse_release(json.get<std::string>()); }

// Slurm keeps counts in 16 bits. The rules allocate sets of that size, so a larger count is refused.
unsigned count_from(const StoredJson& json) {
  if (json.is_number_unsigned() && json.get<std::uint64_t>() <= kLargestId) return json.get<unsigned>();
  throw Error("a count is not a number from 0 to {}", kLargestId);
}

Json location_json(const Location& location) {
  return {{"pci", location.pci}, {"cpus", location.cpus.list()}};
}

Location location_from(const StoredJson& json) {
  return {json.at("pci").get<std::string>(), cpus_from(json.at("cpus"))};
}

Json id_json(const DeviceId& id) { return {{"block", id.block}, {"major", id.major}, {"minor", id.minor}}; }

DeviceId id_from(const StoredJson& json) {
  return {json.at("block").get<bool>(), json.at("major").get<unsigned>(), json.at("minor").get<unsigned>()};
}

Json gpu_json(const PciGpu& gpu) {
  return {
      {"place", location_json(gpu.location)}, {"file", gpu.file}, {"partition_files", gpu.partition_files}};
}

PciGpu gpu_from(const StoredJson& json) {
  return {location_from(json.at("place")), json.at("file").get<std::string>(),
          json.value("partition_files", std::vector<std::string>())};
}

Json file_json(const DeviceFile& file) {
  return {
      {"id", or_null(file.id, id_json)}, {"place", location_json(file.location)}, {"remade", file.remade}};
}

DeviceFile file_from(const StoredJson& json) {
  return {optional_at(json, "id", id_from), location_from(json.at("place")), json.at("remade").get<bool>()};
}

Json detected_json(const DetectedGpus& detected) {
  Json devices = Json::array();
  for (const GresDevice& device : detected.devices) {
    devices.push_back({{"file", stored_name(device.path)},
                       {"id", id_json(device.id)},
                       {"index", device.index},
                       {"cores", device.cores.list()},
                       {"place", location_json(device.location)}});
  }
  return {
      {"from_slurmd", detected.from_slurmd}, {"present", or_null(detected.present)}, {"devices", devices}};
}

DetectedGpus detected_from(const StoredJson& json) {
  DetectedGpus detected{json.at("from_slurmd").get<bool>(), {}, optional_at(json, "present", count_from)};
  for (const StoredJson& stored : json.at("devices")) {
    detected.devices.push_back({name_from(stored.at("file")), id_from(stored.at("id")), "gpu", kNoRecord,
                                CoreSet::parse(stored.at("cores").get<std::string>()),
                                location_from(stored.at("place")), count_from(stored.at("index"))});
  }
  return detected;
}

Json slurmctld_json(const SlurmctldNode& node) {
  return {{"sockets", node.geometry.sockets},
          {"cores_per_socket", node.geometry.cores_per_socket},
          {"threads_per_core", node.geometry.threads_per_core},
          {"cpus", node.geometry.cpus},
          {"core_spec_count", node.reservation.core_count},
          {"cpu_spec_list", node.reservation.threads.list()},
          {"gpu_sockets", or_null(node.gpu_sockets, [](const auto& sockets) { return sockets.list(); })}};
}

SlurmctldNode slurmctld_from(const StoredJson& json) {
  SlurmctldNode node;
  node.geometry = {count_from(json.at("sockets")), count_from(json.at("cores_per_socket")),
                   count_from(json.at("threads_per_core")), count_from(json.at("cpus"))};
  node.reservation.core_count = count_from(json.at("core_spec_count"));
  node.reservation.threads = ThreadSet::parse(json.at("cpu_spec_list").get<std::string>());
  if (const auto sockets = optional_at<std::string>(json, "gpu_sockets"))
    node.gpu_sockets = IdSet<unsigned>::parse(*sockets);
  return node;
}

bool is_utf8(const std::string& text) {
  const Json json = text;
  return json.dump(-1, ' ', false, Json::error_handler_t::ignore) ==
         json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

Json stored_facts(const HostFacts& facts) {
  Json json{
      {"topology_only", facts.topology_only}, {"gpus", Json::array()}, {"device_files", Json::object()}};
  for (const PciGpu& gpu : facts.gpus) json["gpus"].push_back(gpu_json(gpu));
  for (const auto& [path, file] : facts.files) json["device_files"][stored_name(path)] = file_json(file);
  json["cgroup_controllers"] = or_null(facts.cgroup_controllers);
  json["slurm_plugin_version"] = or_null(facts.slurm_plugin_version, release_text);
  json["pinfold_plugin_version"] = or_null(facts.pinfold_plugin_version, release_text);
  json["controller"] = or_null(facts.slurmctld, slurmctld_json);
  json["detected_gpus"] = or_null(facts.detected, detected_json);
  json["memory_mib"] = or_null(facts.memory_mib);
  json["tmp_disk_mib"] = or_null(facts.tmp_disk_mib);
  json["has_swap"] = or_null(facts.has_swap);
  json["cgroup_version"] = or_null(facts.cgroup_version);
  json["accounts_swap"] = or_null(facts.accounts_swap);
  json["cgroup_cpus"] = or_null(facts.cgroup_cpus, [](const CpuSet& cpus) { return cpus.list(); });
  json["limiting_cgroup"] = stored_name(facts.limiting_cgroup);
  json["plugins"] = or_null(facts.plugins);
  json["slurmd_has_hwloc"] = or_null(facts.slurmd_has_hwloc);
  json["dynamic_line"] = stored_name(facts.dynamic_line);
  return json;
}

HostFacts restored_facts(const StoredJson& json) {
  HostFacts facts;
  facts.topology_only = json.at("topology_only").get<bool>();
  for (const StoredJson& gpu : json.at("gpus")) facts.gpus.push_back(gpu_from(gpu));
  for (const auto& entry : json.at("device_files").items()) {
    facts.files[restored_name(entry.key())] = file_from(entry.value());
  }
  facts.cgroup_controllers = optional_at<std::vector<std::string>>(json, "cgroup_controllers");
  facts.slurm_plugin_version = optional_at(json, "slurm_plugin_version", release_from);
  facts.pinfold_plugin_version = optional_at(json, "pinfold_plugin_version", release_from);
  facts.slurmctld = optional_at(json, "controller", slurmctld_from);
  facts.detected = optional_at(json, "detected_gpus", detected_from);
  facts.memory_mib = optional_at<std::uint64_t>(json, "memory_mib");
  facts.tmp_disk_mib = optional_at<std::uint64_t>(json, "tmp_disk_mib");
  facts.has_swap = optional_at<bool>(json, "has_swap");
  facts.cgroup_version = optional_at<unsigned>(json, "cgroup_version");
  facts.accounts_swap = optional_at<bool>(json, "accounts_swap");
  facts.cgroup_cpus = optional_at(json, "cgroup_cpus", cpus_from);
  facts.limiting_cgroup = optional_at(json, "limiting_cgroup", name_from).value_or("");
  facts.plugins = optional_at<std::vector<std::string>>(json, "plugins");
  facts.slurmd_has_hwloc = optional_at<bool>(json, "slurmd_has_hwloc");
  facts.dynamic_line = optional_at(json, "dynamic_line", name_from).value_or("");
  return facts;
}

std::string stored_name(const std::string& name) {
  if (is_utf8(name)) return name;
  std::string stored;
  for (const char each : name) {
    const auto byte = static_cast<unsigned char>(each);
    stored += byte < 0x80 ? std::string(1, each) : formatted("{}{:02x}", '\0', byte);
  }
  return stored;
}

std::string restored_name(const std::string& stored) {
  std::string name;
  for (std::size_t at = 0; at < stored.size(); ++at) {
    if (stored[at] != '\0') {
      name += stored[at];
      continue;
    }
    name += static_cast<char>(to_number<unsigned char>(stored.substr(at + 1, 2), 16).value_or('?'));
    at += 2;
  }
  return name;
}

}  // namespace pinfold
