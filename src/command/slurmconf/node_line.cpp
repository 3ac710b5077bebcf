#include "command/slurmconf/node_line.h"

#include <algorithm>

namespace pinfold {
namespace {

// slurmctld adds the sockets to each item, as in gpu:4(S:0,2).
std::string without_brackets(std::string text) {
  for (std::size_t open = 0; (open = text.find('(', open)) != std::string::npos;) {
    const std::size_t close = std::min(text.find(')', open), text.size() - 1);
    text.erase(open, close - open + 1);
  }
  return text;
}

// A count that Slurm cannot read is 0, and one that is left out is 1.
DeclaredGres read_gres_item(std::vector<std::string_view> parts) {
  DeclaredGres item{std::string(parts.front()), "", 1};
  const bool has_count = parts.size() > 1 && std::isdigit(static_cast<unsigned char>(parts.back()[0])) != 0;
  if (has_count) {
    item.count = read_gres_count(parts.back()).value_or(0);
    parts.pop_back();
  }
  if (parts.size() > 1 && !same_ignoring_case(parts[1], "no_consume")) item.type = parts[1];
  return item;
}

// Slurm reads a count of 0 as 1.
std::optional<unsigned> as_count(std::optional<std::uint64_t> number) {
  if (!number) return std::nullopt;
  return static_cast<unsigned>(std::clamp<std::uint64_t>(*number, 1, UINT16_MAX));
}

}  // namespace

std::optional<std::uint64_t> read_gres_count(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  auto count = to_number<std::uint64_t>(text.substr(0, digits));
  const std::string unit = lower(text.substr(digits));
  if (!count || unit.empty()) return count;
  const std::size_t power = std::string_view("kmgtp").find(unit[0]);
  const std::string ending = unit.substr(1);
  if (power == std::string_view::npos || !is_any(ending, {"", "b", "ib"})) return std::nullopt;
  for (std::size_t step = 0; step <= power; ++step) *count *= ending == "b" ? 1000 : 1024;
  return count;
}

std::optional<std::uint64_t> NodeLine::number(std::string_view key) const {
  const auto text = find(key);
  if (!text) return std::nullopt;
  return source(key).blame([&] { return read_whole_number({std::string(key), *text}); });
}

std::optional<unsigned> NodeLine::written_cpus() const {
  return as_count(number(find("CPUs") ? "CPUs" : "Procs"));
}

Geometry NodeLine::geometry() const {
  const auto count = [&](std::string_view key) { return as_count(number(key)); };
  Geometry geometry;
  geometry.cores_per_socket = count("CoresPerSocket").value_or(1);
  geometry.threads_per_core = count("ThreadsPerCore").value_or(1);
  const unsigned threads_per_socket = geometry.threads();
  const unsigned boards = count("Boards").value_or(1);
  const auto cpus = written_cpus();

  geometry.sockets = boards;
  if (const auto per_board = count("SocketsPerBoard")) {
    geometry.sockets = boards * *per_board;
  } else if (const auto sockets = count("Sockets")) {
    geometry.sockets = *sockets;
  } else if (cpus && *cpus % threads_per_socket == 0) {
    geometry.sockets = *cpus / threads_per_socket;
  }
  if (std::uint64_t{geometry.sockets} * threads_per_socket > kLargestId) {
    line.reject(Error("the node has more than the limit of {} CPUs", kLargestId));
  }
  // Slurm replaces a CPUs= that counts neither sockets nor cores with the number of threads.
  const bool counts_sockets_or_cores = cpus == geometry.sockets || cpus == geometry.cores();
  geometry.cpus = counts_sockets_or_cores ? *cpus : geometry.threads();
  return geometry;
}

Reservation NodeLine::written_reservation() const {
  Reservation written;
  written.core_count = static_cast<std::uint16_t>(number("CoreSpecCount").value_or(0));
  written.threads =
      source("CpuSpecList").blame([&] { return parse_ids<Thread>(find("CpuSpecList").value_or("")); });
  return written;
}

Reservation NodeLine::reservation() const {
  const Geometry node = geometry();
  Reservation kept = written_reservation();
  if (kept.core_count >= node.cores()) kept.core_count = 1;
  if (kept.threads.extent() > node.cpus) kept.threads = {};
  if (!kept.threads.empty()) kept.core_count = 0;
  return kept;
}

std::vector<DeclaredGres> NodeLine::gres() const {
  const std::string text = without_brackets(find("Gres").value_or(""));
  std::vector<DeclaredGres> items;
  for (const std::string_view item : split(text, ",")) {
    const auto parts = split(item, ":");
    if (!parts.empty()) items.push_back(read_gres_item(parts));
  }
  return items;
}

}  // namespace pinfold
