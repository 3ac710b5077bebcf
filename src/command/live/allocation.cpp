#include "command/live/allocation.h"

#include "command/live/child.h"
#include "command/live/processes.h"
#include "command/slurmconf/hosts.h"

namespace pinfold {
namespace {

// "gpu:a100:2(IDX:0,3),shard:2(0/4,2/4)"
void parse_gres(std::string_view text, Allocation& allocation) {
  for (const std::string_view item : split(text, ")")) {
    const std::size_t open = item.find('(');
    if (open == std::string_view::npos) continue;
    const std::string_view head = item.substr(0, open);
    const std::string_view label = head.substr(head.rfind(',') + 1);
    const std::string_view name = label.substr(0, label.find(':'));
    const std::string_view detail = item.substr(open + 1);
    const bool shared = name == "shard" || name == "mps";
    IdSet<unsigned>& indexes = allocation.gres[std::string(shared ? "gpu" : name)];
    if (detail.starts_with("IDX:")) {
      indexes |= IdSet<unsigned>::parse(detail.substr(4));
    } else if (detail.find('/') != std::string_view::npos) {
      unsigned index = 0;
      for (const std::string_view share : split(detail, ",")) {
        if (!share.starts_with("0/")) indexes.add(index);
        ++index;
      }
    } else if (shared || name == "gpu") {
      allocation.gres_known = false;
    }
  }
}

}  // namespace

std::optional<Allocation> parse_allocation(std::string_view details, const std::string& node,
                                           unsigned threads_per_core) try {
  std::optional<Allocation> found;
  for (const std::string_view line : split(details, "\n")) {
    const auto field = [&](std::string_view key) { return value_after(line, key, ' '); };
    const auto threads = field("CPU_IDs=");
    if (!threads || !trim(line).starts_with("Nodes=") || !find_host(field("Nodes=").value_or(""), node)) {
      continue;
    }
    if (found) return std::nullopt;
    Allocation& allocation = found.emplace();
    for (const Thread thread : ThreadSet::parse(*threads)) {
      allocation.cores.add(Core{number(thread) / std::max(1U, threads_per_core)});
    }
    allocation.memory_mib = to_number<std::uint64_t>(field("Mem=").value_or("")).value_or(0);
    parse_gres(field("GRES=").value_or(""), allocation);
  }
  return found;
} catch (const Error&) {
  return std::nullopt;
}

std::optional<Allocation> ask_allocation(const std::string& slurm_conf, std::uint32_t job,
                                         const std::string& node, unsigned threads_per_core) {
  const std::string id = std::to_string(job);
  const auto details = output_of_program({"scontrol", "--details", "show", "job", id}, slurm_conf);
  auto allocation = parse_allocation(details.value_or(""), node, threads_per_core);
  if (!allocation) return std::nullopt;
  const std::string steps =
      output_of_program({"scontrol", "--oneliner", "show", "step", id}, slurm_conf).value_or("");
  for (const std::string_view line : split(steps, "\n")) {
    const std::string step = value_after(line, "StepId=", ' ').value_or("");
    allocation->steps[step.substr(step.find('.') + 1)] = value_after(line, "TRES=", ' ').value_or("");
  }
  return allocation;
}

}  // namespace pinfold
