#include "command/slurmconf/node_line.h"

#include <algorithm>

namespace pinfold {
namespace {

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

}  // namespace

void read_node_line(Site& site, const Line& line, const Keys& defaults) {
  const NodeKeys keys{line, defaults};
  site.node_line = line;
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

}  // namespace pinfold
