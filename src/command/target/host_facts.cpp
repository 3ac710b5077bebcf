#include "command/target/host_facts.h"

#include <hwloc.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/files.h"
#include "command/target/guessed_locations.h"
#include "command/target/plugin_version.h"
#include "spool/core_file.h"
#include "system/device_tree.h"
#include "system/job_cgroups.h"

namespace pinfold {
namespace {

constexpr const char* kNumbersTopic = "numbers";

// The cgroups of v2 that are above every job, from the root down, as far as they exist.
std::vector<std::string> groups_above_jobs(const ConfiguredNode& configured) {
  const std::string root = configured.cgroup_root();
  const std::string slice = root + "/" + configured.cgroup.value("CgroupSlice", "system.slice");
  if (!is_present(slice)) return {root};
  const std::vector<std::string> scopes = stepd_scopes_in(slice, configured.node);
  if (scopes.empty()) return {root, slice};
  return {root, slice, scopes.front()};
}

void learn_cgroup_v2(const ConfiguredNode& configured, HostFacts& facts) {
  facts.cgroup_version = 2;
  const std::vector<std::string> groups = groups_above_jobs(configured);
  // Until slurmd has made its scope, systemd enables few controllers in the slice, so the root's list is
  // used.
  const bool has_scope = groups.back().ends_with(".scope");
  const std::string listed = read_file((has_scope ? groups.back() : groups.front()) + "/cgroup.controllers");
  std::vector<std::string>& names = facts.cgroup_controllers.emplace();
  for (const std::string_view name : split(listed, " \n")) names.emplace_back(name);
  names.emplace_back("devices");  // a BPF program needs no controller

  for (const std::string& group : groups) {
    if (is_present(group + "/memory.max")) facts.accounts_swap = is_present(group + "/memory.swap.max");
    const auto effective = read_if_present(group + "/cpuset.cpus.effective");
    if (!effective) continue;
    CpuSet cpus = CpuSet::parse(*effective);
    if (facts.cgroup_cpus != cpus) facts.limiting_cgroup = group;
    facts.cgroup_cpus = std::move(cpus);
  }
}

void learn_cgroups(const ConfiguredNode& configured, HostFacts& facts) {
  const std::string root = configured.cgroup_root();
  if (is_present(root + "/cgroup.controllers")) return learn_cgroup_v2(configured, facts);
  std::vector<std::string> names = list_directory(root);
  std::erase_if(names,
                [&](const std::string& name) { return !is_present(root + "/" + name + "/cgroup.procs"); });
  if (names.empty()) return;
  facts.cgroup_version = 1;
  facts.cgroup_controllers = names;
  if (is_present(root + "/memory/memory.limit_in_bytes")) {
    facts.accounts_swap = is_present(root + "/memory/memory.memsw.limit_in_bytes");
  }
}

void learn_plugins(const ConfiguredNode& configured, HostFacts& facts) {
  const std::string directories = configured.slurm.value("PluginDir", DEFAULT_PLUGIN_DIR);
  facts.slurm_plugin_version = plugin_version(directories, "task_cgroup.so");
  facts.pinfold_plugin_version = plugin_version(directories, "task_cgroup_pinfold.so");
  if (!facts.slurm_plugin_version) return;  // Slurm is not installed there
  std::vector<std::string>& plugins = facts.plugins.emplace();
  for (const std::string_view directory : split(directories, ":")) {
    for (const std::string& file : list_directory(std::string(directory))) {
      const std::string kind = file.substr(0, file.find('_'));
      if (!is_any(kind, {"task", "select", "proctrack", "cgroup", "gpu"}) || !file.ends_with(".so")) continue;
      plugins.push_back(kind + "/" + file.substr(kind.size() + 1, file.rfind('.') - kind.size() - 1));
    }
  }
}

std::optional<std::uint64_t> tmp_disk_mib(const ConfiguredNode& configured) {
  struct statvfs status {};
  if (statvfs(configured.tmp_directory().c_str(), &status) != 0) return std::nullopt;
  return std::uint64_t{status.f_blocks} * status.f_frsize >> 20U;
}

// Built without hwloc, slurmd reads /proc/cpuinfo instead.
std::optional<bool> has_hwloc(const RunningSlurmd& slurmd) {
  if (slurmd.program.empty() || !is_present(slurmd.program)) return std::nullopt;
  const std::string program = read_file(slurmd.program, kLargestProgram);
  if (program.find("hwloc_topology_load") != std::string::npos) return true;
  if (program.find("/proc/cpuinfo") != std::string::npos) return false;
  return std::nullopt;
}

std::vector<std::string> device_paths(const ConfiguredNode* configured, const HostFacts& facts) {
  std::vector<std::string> paths;
  const auto add = [&](const std::vector<std::string>& more) {
    paths.insert(paths.end(), more.begin(), more.end());
  };
  for (const PciGpu& gpu : facts.gpus) add(gpu.compute_files());
  if (configured == nullptr) return paths;
  for (const GresLine& line : configured->gres) add(line.files);
  if (!facts.detected) return paths;
  for (const GresDevice& device : facts.detected->devices) paths.push_back(device.path);
  return paths;
}

}  // namespace

void try_to_write_notes(const Spool& spool, const char* topic, const std::string& occasion,
                        const Notes& notes) try {
  write_notes(spool, topic, occasion, notes);
} catch (const Error&) {
  return;  // later runs then know less
}

// slurmd computes this in floating point, so the same is done here to round alike.
std::uint64_t memory_of_this_machine() {
  const auto pages = static_cast<float>(sysconf(_SC_PHYS_PAGES));
  return static_cast<std::uint64_t>(pages * (static_cast<double>(sysconf(_SC_PAGE_SIZE)) / (1U << 20U)));
}

HostFacts facts_of_this_machine(const ConfiguredNode* configured,
                                const std::optional<RunningSlurmd>& slurmd) {
  HostFacts facts;
  const DeviceTree tree;
  facts.gpus = tree.gpus();
  if (configured != nullptr && configured->autodetects) {
    facts.detected = detect_gpus(configured->autodetect, configured->spool());
  }
  Notes earlier;
  if (configured != nullptr && slurmd)
    earlier = read_notes(configured->spool(), kNumbersTopic, slurmd->identity);
  for (const std::string& path : device_paths(configured, facts)) {
    DeviceFile& file = facts.files[path];
    file.id = device_id(path);
    if (!file.id) continue;
    file.location = tree.locate(path, *file.id);
    file.remade = earlier.contains(path) && earlier.at(path) != file.id->text();
  }
  if (configured == nullptr) return facts;

  facts.memory_mib = memory_of_this_machine();
  facts.tmp_disk_mib = tmp_disk_mib(*configured);
  struct sysinfo system {};
  if (sysinfo(&system) == 0) facts.has_swap = system.totalswap > 0;
  learn_cgroups(*configured, facts);
  learn_plugins(*configured, facts);
  facts.moved_jobs = read_running_ledger(configured->spool()).value_or(CoreLedger()).moved_jobs();
  if (slurmd) facts.slurmd_has_hwloc = has_hwloc(*slurmd);
  return facts;
}

void note_device_numbers(const ConfiguredNode& configured, const HostFacts& facts) {
  const auto slurmd = find_slurmd(configured.node);
  if (!slurmd) return;
  Notes notes = read_notes(configured.spool(), kNumbersTopic, slurmd->identity);
  const std::size_t known = notes.size();
  for (const auto& [path, file] : facts.files) {
    if (file.id) notes.emplace(path, file.id->text());
  }
  if (notes.size() > known) try_to_write_notes(configured.spool(), kNumbersTopic, slurmd->identity, notes);
}

HostFacts facts_of_topology(const Hwloc& hwloc, bool gives_memory) {
  HostFacts facts;
  facts.topology_only = true;
  const std::uint64_t memory_mib = hwloc_get_root_obj(hwloc.get())->total_memory >> 20U;
  if (gives_memory && memory_mib > 0) facts.memory_mib = memory_mib;

  for (const TopologyGpu& found : gpus_in(hwloc)) {
    facts.gpus.push_back(found.gpu);
    for (const std::string& path : found.named_files) facts.files[path].location = found.gpu.location;
  }
  return facts;
}

}  // namespace pinfold
