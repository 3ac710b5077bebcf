#include "command/slurmconf/site.h"

#include <algorithm>
#include <filesystem>

#include "command/slurmconf/hosts.h"
#include "command/slurmconf/node_line.h"

namespace pinfold {
namespace {

// Keeps the work on all host lists of a config within the limit.
class HostBudget {
 public:
  std::size_t spend(const std::string& list) {
    const std::size_t count = count_hosts(list);
    spent_ += count;
    if (spent_ > kMostHosts) throw Error("the config names more than the limit of {} hosts", kMostHosts);
    return count;
  }

 private:
  std::size_t spent_ = 0;
};

class NodeFinder {
 public:
  NodeFinder(Site& site, const NodeChoice& choice, HostBudget& budget)
      : site_(site), choice_(choice), budget_(budget) {}

  void visit(const Line& line) {
    const std::string& names = line.settings.front().value;
    if (same_word(names, "DEFAULT")) {
      defaults_.add(line);
      return;
    }
    const auto name = line.blame([&] { return match(line, names); });
    if (!name) return;
    if (site_.node == *name) {
      line.blame([&] {
        throw Error("node {} is also defined at {}:{}", *name, site_.node_line.file, site_.node_line.number);
      });
    }
    if (!site_.node.empty()) return;
    site_.node = *name;
    read_node_line(site_, line, defaults_);
  }

 private:
  std::optional<std::string> match(const Line& line, const std::string& names) {
    nodes_ += budget_.spend(names);
    if (choice_.name.empty()) {
      if (nodes_ > 1) throw Error("the config has several nodes: choose one with --node");
      return host_at(names, 0);
    }
    if (find_host(names, choice_.name)) return choice_.name;
    if (!choice_.is_hostname) return std::nullopt;
    if (names == "localhost") return names;
    const std::string hostnames = line.find("NodeHostname").value_or("");
    budget_.spend(hostnames);
    const auto index = find_host(hostnames, choice_.name);
    return index ? host_at(names, *index) : std::nullopt;
  }

  Site& site_;
  const NodeChoice& choice_;
  HostBudget& budget_;
  Keys defaults_;
  std::size_t nodes_ = 0;
};

void read_gres_line(Site& site, const Line& line, HostBudget& budget, std::optional<bool>& own_autodetect) {
  const auto nodes = line.find("NodeName");
  if (nodes && (budget.spend(*nodes) == 0 || !find_host(*nodes, site.node))) return;
  if (const auto detect = line.find("AutoDetect")) {
    const bool on = !same_word(*detect, "off");
    if (nodes) own_autodetect = on;
    site.autodetects = own_autodetect.value_or(on);
  }
  const std::string name = line.find("Name").value_or("");
  const auto multiple = line.find("MultipleFiles");
  const auto files = multiple ? multiple : line.find("File") ? line.find("File") : line.find("Files");
  if (!files) return;
  if (name.empty()) throw Error("{} has no value", "Name");
  if (is_any(name, {"mps", "shard"})) return;  // their files are a GPU's
  const auto cores = line.find("Cores") ? line.find("Cores") : line.find("CPUs");
  site.gres.push_back(
      {line, name, expand_files(*files), CoreSet::parse(cores.value_or("")), multiple.has_value()});
  std::size_t total = 0;
  for (const GresLine& each : site.gres) total += std::max<std::size_t>(1, each.files.size());
  if (total > kMostFiles) throw Error("the node has more than the limit of {} device files", kMostFiles);
}

// Only a line that describes a thing, such as a partition, has several keys.
const Line& alone(const Line& line) {
  if (line.settings.size() > 1) {
    line.blame([&] {
      throw Error("Slurm reads one setting a line: move {} to a line of its own", line.settings[1].key);
    });
  }
  return line;
}

void interpret(Site& site) {
  const Keys& slurm = site.slurm;
  NodeConfig& config = site.config;
  if (slurm.mentions("SlurmdParameters", "numa_node_as_socket")) {
    config.numbering.socket = Numbering::Socket::numa_node;
  }
  if (slurm.mentions("SlurmdParameters", "l3cache_as_socket")) {
    config.numbering.socket = Numbering::Socket::l3_cache;
  }
  config.numbering.drops_efficiency_cores =
      config.release.drops_efficiency_cores && !slurm.mentions("SlurmdParameters", "allow_ecores");
  config.numbering.skips_unused_threads = config.release.skips_unused_threads;
  site.overrides = slurm.mentions("SlurmdParameters", "config_overrides");
  config.reservation.from_first = slurm.mentions("SchedulerParameters", "spec_cores_first");
  // Without the key, the consumable-resource plugins schedule cores and memory.
  config.schedules_memory = slurm.value("SelectTypeParameters").empty()
                                ? !slurm.mentions("SelectType", "linear")
                                : slurm.mentions("SelectTypeParameters", "_Memory");
  config.has_affinity_plugin = slurm.mentions("TaskPlugin", "affinity");

  const Keys& keys = site.cgroup;
  CgroupConfig& cgroup = config.cgroup;
  cgroup.constrain_cores = keys.is_on("ConstrainCores");
  cgroup.constrain_devices = keys.is_on("ConstrainDevices");
  cgroup.constrain_ram = keys.is_on("ConstrainRAMSpace");
  cgroup.constrain_swap = keys.is_on("ConstrainSwapSpace");
  cgroup.allowed_ram_percent = keys.number("AllowedRAMSpace", 100);
  cgroup.allowed_swap_percent = keys.number("AllowedSwapSpace", 0);
  cgroup.max_ram_percent = keys.number("MaxRAMPercent", 100);
  cgroup.max_swap_percent = keys.number("MaxSwapPercent", 100);
  cgroup.min_ram_mib = static_cast<std::uint64_t>(keys.number("MinRAMSpace", 30));
}

}  // namespace

Site read_site(ConfigFiles& files, const std::string& slurm_conf, const NodeChoice& choice,
               const pinfold_release& release) {
  Site site;
  site.config.release = release;
  HostBudget budget;
  std::string cluster;
  const auto read = [&](const std::string& path, bool required,
                        const std::function<void(const Line&)>& visit) {
    return Line{
        path, required || files.find(path) != nullptr ? read_config(files, path, cluster, visit) : 1, {}};
  };
  const auto beside = [&](const char* name) {
    return std::filesystem::path(slurm_conf).replace_filename(name).string();
  };

  NodeFinder finder(site, choice, budget);
  const Line end = read(slurm_conf, true, [&](const Line& line) {
    const std::string& first = line.settings.front().key;
    if (same_word(first, "NodeName")) {
      finder.visit(line);
    } else if (!is_any(first, {"DownNodes", "NodeSet"}) &&
               (same_word(first, "ClusterName") || !lower(first).ends_with("name"))) {
      site.slurm.add(alone(line));
    }
  });
  site.slurm.set_end(end);
  if (site.node.empty()) {
    end.blame([&] {
      throw Error("no NodeName line up to here defines node '{}': choose one with --node", choice.name);
    });
  }

  site.cgroup.set_end(
      read(beside("cgroup.conf"), false, [&](const Line& line) { site.cgroup.add(alone(line)); }));
  std::optional<bool> own_autodetect;
  site.gres_end = read(beside("gres.conf"), false, [&](const Line& line) {
    line.blame([&] { read_gres_line(site, line, budget, own_autodetect); });
  });
  interpret(site);
  return site;
}

}  // namespace pinfold
