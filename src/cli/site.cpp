#include "site.h"

#include <algorithm>

#include <cstring>
#include <filesystem>

#include "hosts.h"

namespace pinfold {
namespace {

std::string lower(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(),
                         [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
  return lowered;
}

bool is_any(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view each) { return same_word(word, each); });
}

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

// A node's keys, from its own line or else from the NodeName=DEFAULT lines before it.
struct NodeKeys {
  const Line& own;
  const Keys& defaults;

  const Line& source(std::string_view key) const { return own.find(key) ? own : defaults.line(key); }

  template <typename Number>
  std::optional<Number> number(std::string_view key) const {
    const Line& line = source(key);
    const auto text = line.find(key);
    if (!text) return std::nullopt;
    const auto value = to_number<Number>(*text);
    if (!value) line.blame([&] { throw Error("{}={} is not a number that Slurm takes", key, *text); });
    return value;
  }

  // Slurm reads a count of 0 as 1.
  std::optional<unsigned> count(std::string_view key) const {
    const auto value = number<std::uint16_t>(key);
    return value ? std::optional(std::max<unsigned>(1, *value)) : std::nullopt;
  }
};

Geometry read_geometry(const NodeKeys& keys) {
  Geometry geometry;
  geometry.cores_per_socket = keys.count("CoresPerSocket").value_or(1);
  geometry.threads_per_core = keys.count("ThreadsPerCore").value_or(1);
  const unsigned per_socket = geometry.threads();
  const unsigned boards = keys.count("Boards").value_or(1);
  const bool own_procs = keys.own.find("Procs") && !keys.own.find("CPUs");
  auto cpus = keys.count(own_procs ? "Procs" : "CPUs");
  if (!cpus) cpus = keys.count("Procs");

  if (const auto per_board = keys.count("SocketsPerBoard")) {
    geometry.sockets = boards * *per_board;
  } else {
    geometry.sockets =
        keys.count("Sockets").value_or(cpus && *cpus % per_socket == 0 ? *cpus / per_socket : boards);
  }
  if (std::uint64_t{geometry.sockets} * per_socket > kLargestId) {
    keys.own.blame([] { throw Error("the node has more than the limit of {} CPUs", kLargestId); });
  }
  geometry.cpus = cpus == geometry.sockets || cpus == geometry.cores() ? *cpus : geometry.threads();
  return geometry;
}

// "gpu:a100:4,nic" counts 4 and 1.
std::map<std::string, unsigned> read_gres_counts(std::string_view text) {
  std::map<std::string, unsigned> counts;
  for (const std::string_view item : split(text, ",")) {
    const auto parts = split(item.substr(0, item.find('(')), ":");
    if (!parts.empty()) counts[std::string(parts.front())] += to_number<unsigned>(parts.back()).value_or(1);
  }
  return counts;
}

void read_node(Site& site, const NodeKeys& keys) {
  site.node_line = keys.own;
  NodeConfig& config = site.config;
  config.geometry = read_geometry(keys);
  config.memory_mib = keys.number<std::uint64_t>("RealMemory").value_or(1);
  const Line& listed = keys.source("CpuSpecList");
  config.reservation.threads =
      listed.blame([&] { return ThreadSet::parse(listed.find("CpuSpecList").value_or("")); });
  const unsigned reserved = keys.number<std::uint16_t>("CoreSpecCount").value_or(0);
  config.reservation.core_count = reserved >= config.geometry.cores() ? 1 : reserved;  // as Slurm resets it
  site.gres_counts = read_gres_counts(keys.source("Gres").find("Gres").value_or(""));
}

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
    read_node(site_, {line, defaults_});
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

float percent(const Keys& keys, std::string_view key, float otherwise) {
  const std::string text = keys.value(key);
  if (text.empty()) return otherwise;
  float value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !(value >= 0 && value < 1e9F)) {
    keys.line(key).blame([&] { throw Error("{}={} is not a number that Slurm takes", key, text); });
  }
  return value;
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
  cgroup.allowed_ram_percent = percent(keys, "AllowedRAMSpace", 100);
  cgroup.allowed_swap_percent = percent(keys, "AllowedSwapSpace", 0);
  cgroup.max_ram_percent = percent(keys, "MaxRAMPercent", 100);
  cgroup.max_swap_percent = percent(keys, "MaxSwapPercent", 100);
  cgroup.min_ram_mib = static_cast<std::uint64_t>(percent(keys, "MinRAMSpace", 30));
}

}  // namespace

void Keys::add(const Line& line) {
  for (const Setting& setting : line.settings) {
    lines_[lower(setting.key)] = Line{line.file, line.number, {setting}};
  }
}

const Line& Keys::line(std::string_view key) const {
  const auto found = lines_.find(lower(key));
  return found == lines_.end() ? end_ : found->second;
}

bool Keys::mentions(std::string_view key, const char* word) const {
  return strcasestr(value(key).c_str(), word) != nullptr;
}

bool Keys::is_on(std::string_view key) const {
  const std::string text = value(key);
  if (is_any(text, {"yes", "up", "true", "1"})) return true;
  if (!is_any(text, {"", "no", "down", "false", "0"})) {
    line(key).blame([&] { throw Error("{}={} is neither yes nor no", key, text); });
  }
  return false;
}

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
