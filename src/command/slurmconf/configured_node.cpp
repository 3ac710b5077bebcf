#include "command/slurmconf/configured_node.h"

#include <algorithm>

#include "command/slurmconf/hosts.h"
#include "command/slurmconf/vocabulary.h"

namespace pinfold {
namespace {

std::string allocator_of(const ConfiguredNode& configured) {
  if (configured.select_plugin != "select/cray_aries") return configured.select_plugin;
  if (configured.slurm.mentions("SelectTypeParameters", "other_cons_res")) return "select/cons_res";
  if (configured.slurm.mentions("SelectTypeParameters", "other_cons_tres")) return "select/cons_tres";
  return "select/linear";
}

void interpret_plugins(ConfiguredNode& configured) {
  const Keys& slurm = configured.slurm;
  NodeConfig& config = configured.config;
  if (!config.release.none_cancels_task_plugins || !slurm.mentions("TaskPlugin", "none")) {
    for (const std::string& name : slurm.items("TaskPlugin")) {
      configured.task_plugins.push_back(name.starts_with("task/") ? name : "task/" + name);
    }
  }
  config.has_affinity_plugin = configured.has_task_plugin("task/affinity");

  const char* by_default = config.release.selects_cores_by_default ? "select/cons_tres" : "select/linear";
  configured.select_plugin = slurm.value("SelectType", by_default);
  configured.allocator = allocator_of(configured);
  // Without SelectTypeParameters, select/cons_tres and select/cons_res schedule cores and memory.
  config.schedules_memory = !configured.selects_whole_nodes();
  if (slurm.has("SelectTypeParameters")) {
    config.schedules_memory = slurm.mentions("SelectTypeParameters", "_Memory");
  }
  config.enforces_binding_by_default = slurm.mentions("SelectTypeParameters", "ENFORCE_BINDING_GRES");
}

void interpret_node_line(ConfiguredNode& configured) {
  NodeConfig& config = configured.config;
  config.geometry = configured.node_line.geometry();
  config.memory_mib = configured.node_line.number("RealMemory").value_or(1);
  config.reservation = configured.node_line.reservation();
  config.reservation.from_first = configured.slurm.mentions("SchedulerParameters", "spec_cores_first");
  configured.declared_gres = configured.node_line.gres();
  configured.overrides = configured.has_slurmd_parameter("config_override");

  Numbering& numbering = config.numbering;
  if (configured.has_slurmd_parameter("numa_node_as_socket")) numbering.socket = Numbering::Socket::numa_node;
  if (configured.has_slurmd_parameter("l3cache_as_socket")) numbering.socket = Numbering::Socket::l3_cache;
  numbering.drops_efficiency_cores =
      config.release.drops_efficiency_cores && !configured.has_slurmd_parameter("allow_ecores");
  numbering.skips_unused_threads = config.release.skips_unused_threads;
}

CgroupConfig interpret_cgroup_conf(const Keys& keys) {
  CgroupConfig cgroup{};
  cgroup.constrain_cores = keys.is_on("ConstrainCores");
  cgroup.constrain_devices = keys.is_on("ConstrainDevices");
  cgroup.constrain_ram = keys.is_on("ConstrainRAMSpace");
  cgroup.constrain_swap = keys.is_on("ConstrainSwapSpace");
  cgroup.allowed_ram_percent = keys.number("AllowedRAMSpace", 100);
  cgroup.allowed_swap_percent = keys.number("AllowedSwapSpace", 0);
  cgroup.max_ram_percent = keys.number("MaxRAMPercent", 100);
  cgroup.max_swap_percent = keys.number("MaxSwapPercent", 100);
  cgroup.min_ram_mib = 30;
  if (keys.has("MinRAMSpace")) cgroup.min_ram_mib = read_whole_number(keys.line("MinRAMSpace").settings[0]);
  return cgroup;
}

// A line for this node overrides one for all nodes. Slurm ignores the key on a line that starts with Name=.
void interpret_autodetect(ConfiguredNode& configured) {
  configured.autodetect_line = configured.gres_end;
  for (const char* first_key : {"AutoDetect", "NodeName"}) {
    for (const Line& line : configured.gres_conf) {
      if (line.starts_with(first_key) && line.find("AutoDetect")) configured.autodetect_line = line;
    }
  }
  configured.autodetect =
      autodetect_choice(configured.written_autodetect(), configured.config.release.version);
  if (configured.autodetect == "off") configured.autodetect.clear();
  configured.autodetects = !configured.autodetect.empty();
}

void interpret_gres_lines(ConfiguredNode& configured) {
  std::size_t files = 0;
  for (const Line& line : configured.gres_conf) {
    auto gres = read_gres_line(line);
    if (!gres) continue;
    files += std::max<std::size_t>(1, gres->files.size());
    if (files > kMostFiles) {
      line.reject(Error("the node has more than the limit of {} device files", kMostFiles));
    }
    configured.all_gres.push_back(std::move(*gres));
  }
  sort_as_slurm(configured.all_gres, configured.declared_gres);
  for (const GresLine& line : configured.all_gres) {
    if (!line.files.empty() && !is_shared_gres(line.name)) configured.gres.push_back(line);
  }
}

std::string path_for_node(const Keys& slurm, const std::string& node, const char* key,
                          const char* by_default) {
  std::string path = slurm.value(key, by_default);
  for (const auto& [mark, name] : {std::pair("%n", node), std::pair("%h", short_hostname())}) {
    if (const std::size_t at = path.find(mark); at != std::string::npos) path.replace(at, 2, name);
  }
  return path;
}

}  // namespace

std::uint64_t ConfiguredNode::declared_count(std::string_view gres_name) const {
  std::uint64_t count = 0;
  for (const DeclaredGres& item : declared_gres) {
    if (item.name == gres_name) count += item.count;
  }
  return count;
}

bool ConfiguredNode::has_task_plugin(std::string_view name) const {
  return std::ranges::find(task_plugins, name) != task_plugins.end();
}

bool ConfiguredNode::has_slurmd_parameter(const char* parameter) const {
  if (slurm.mentions("SlurmdParameters", parameter)) return true;
  if (!is_known(Vocabulary::node_keys, "Parameters", config.release.version)) return false;
  return lower(node_line.find("Parameters").value_or("")).find(parameter) != std::string::npos;
}

Spool spool_of(const Keys& slurm, const std::string& node) {
  return {path_for_node(slurm, node, "SlurmdSpoolDir", "/var/spool/slurmd"), node};
}

Spool ConfiguredNode::spool() const { return spool_of(slurm, node); }

std::string ConfiguredNode::cgroup_root() const { return cgroup.value("CgroupMountpoint", "/sys/fs/cgroup"); }

std::string ConfiguredNode::tmp_directory() const { return path_for_node(slurm, node, "TmpFS", "/tmp"); }

std::string ConfiguredNode::pid_file() const {
  return path_for_node(slurm, node, "SlurmdPidFile", "/var/run/slurmd.pid");
}

void interpret(ConfiguredNode& configured) {
  interpret_plugins(configured);
  interpret_node_line(configured);
  configured.config.cgroup = interpret_cgroup_conf(configured.cgroup);
  interpret_autodetect(configured);
  interpret_gres_lines(configured);
}

}  // namespace pinfold
