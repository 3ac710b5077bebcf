#include "command/slurmconf/site.h"

#include <algorithm>

#include "command/slurmconf/hosts.h"
#include "command/slurmconf/vocabulary.h"

namespace pinfold {
namespace {

std::string allocator_of(const Site& site) {
  if (site.select_plugin != "select/cray_aries") return site.select_plugin;
  if (site.slurm.mentions("SelectTypeParameters", "other_cons_res")) return "select/cons_res";
  if (site.slurm.mentions("SelectTypeParameters", "other_cons_tres")) return "select/cons_tres";
  return "select/linear";
}

void interpret_plugins(Site& site) {
  const Keys& slurm = site.slurm;
  NodeConfig& config = site.config;
  if (!config.release.none_cancels_task_plugins || !slurm.mentions("TaskPlugin", "none")) {
    for (const std::string& name : slurm.words("TaskPlugin")) {
      site.task_plugins.push_back(name.starts_with("task/") ? name : "task/" + name);
    }
  }
  config.has_affinity_plugin = site.has_task_plugin("task/affinity");

  site.select_plugin = config.release.selects_cores_by_default ? "select/cons_tres" : "select/linear";
  if (slurm.has("SelectType")) site.select_plugin = slurm.value("SelectType");
  site.allocator = allocator_of(site);
  // Without the key, the consumable-resource plugins schedule cores and memory.
  config.schedules_memory = !site.selects_whole_nodes();
  if (slurm.has("SelectTypeParameters")) {
    config.schedules_memory = slurm.mentions("SelectTypeParameters", "_Memory");
  }
  config.enforces_binding_by_default = slurm.mentions("SelectTypeParameters", "ENFORCE_BINDING_GRES");
}

void interpret_node_line(Site& site) {
  NodeConfig& config = site.config;
  config.geometry = site.node_line.geometry();
  config.memory_mib = site.node_line.number("RealMemory").value_or(1);
  config.reservation = site.node_line.reservation();
  config.reservation.from_first = site.slurm.mentions("SchedulerParameters", "spec_cores_first");
  site.declared_gres = site.node_line.gres();
  site.overrides = site.has_slurmd_parameter("config_override");

  Numbering& numbering = config.numbering;
  if (site.has_slurmd_parameter("numa_node_as_socket")) numbering.socket = Numbering::Socket::numa_node;
  if (site.has_slurmd_parameter("l3cache_as_socket")) numbering.socket = Numbering::Socket::l3_cache;
  numbering.drops_efficiency_cores =
      config.release.drops_efficiency_cores && !site.has_slurmd_parameter("allow_ecores");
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

// A line for this node goes before one for all nodes. On a line that starts with Name=, Slurm ignores the
// key.
void interpret_autodetect(Site& site) {
  site.autodetect_line = site.gres_end;
  for (const char* first_key : {"AutoDetect", "NodeName"}) {
    for (const Line& line : site.gres_conf) {
      if (line.starts_with(first_key) && line.find("AutoDetect")) site.autodetect_line = line;
    }
  }
  const std::string value = site.autodetect_line.find("AutoDetect").value_or("off");
  site.autodetect = autodetect_word(value, site.config.release.version);
  if (site.autodetect == "off") site.autodetect.clear();
  site.autodetects = !site.autodetect.empty();
}

void interpret_gres_lines(Site& site) {
  std::size_t files = 0;
  for (const Line& line : site.gres_conf) {
    auto gres = read_gres_line(line);
    if (!gres) continue;
    files += std::max<std::size_t>(1, gres->files.size());
    if (files > kMostFiles) {
      line.blame([] { throw Error("the node has more than the limit of {} device files", kMostFiles); });
    }
    site.all_gres.push_back(std::move(*gres));
  }
  sort_as_slurm(site.all_gres, site.declared_gres);
  for (const GresLine& line : site.all_gres) {
    if (!line.files.empty() && !is_shared_gres(line.name)) site.gres.push_back(line);
  }
}

std::string path_for_node(const Site& site, const char* key, const char* by_default) {
  if (!site.slurm.has(key)) return by_default;
  std::string path = site.slurm.value(key);
  for (const auto& [mark, name] : {std::pair("%n", site.node), std::pair("%h", short_hostname())}) {
    if (const std::size_t at = path.find(mark); at != std::string::npos) path.replace(at, 2, name);
  }
  return path;
}

}  // namespace

std::uint64_t Site::declared_count(std::string_view gres_name) const {
  std::uint64_t count = 0;
  for (const DeclaredGres& item : declared_gres) {
    if (item.name == gres_name) count += item.count;
  }
  return count;
}

bool Site::has_task_plugin(std::string_view name) const {
  return std::ranges::find(task_plugins, name) != task_plugins.end();
}

bool Site::has_slurmd_parameter(const char* word) const {
  if (slurm.mentions("SlurmdParameters", word)) return true;
  if (!is_known(Vocabulary::node_keys, "Parameters", config.release.version)) return false;
  return lower(node_line.find("Parameters").value_or("")).find(word) != std::string::npos;
}

std::string Site::spool_directory() const {
  return path_for_node(*this, "SlurmdSpoolDir", "/var/spool/slurmd");
}

std::string Site::pid_file() const { return path_for_node(*this, "SlurmdPidFile", "/var/run/slurmd.pid"); }

void interpret(Site& site) {
  interpret_plugins(site);
  interpret_node_line(site);
  site.config.cgroup = interpret_cgroup_conf(site.cgroup);
  interpret_autodetect(site);
  interpret_gres_lines(site);
}

}  // namespace pinfold
