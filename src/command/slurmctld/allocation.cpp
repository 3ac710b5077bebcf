#include "command/slurmctld/allocation.h"

#include <slurm/slurm.h>
#include <unistd.h>

#include <algorithm>

#include "command/process/child.h"
#include "command/slurmconf/hosts.h"
#include "pinfold/slurmctld.h"

namespace pinfold {
namespace {

// Slurm prints a list of ids into 128 bytes, and drops the rest without a mark.
bool may_be_cut(std::string_view list) { return list.size() >= 127; }

// The devices that the brackets after a GRES name. They have "IDX:0,3", or for shards and mps "0/4,2/4",
// which is the used and the total shares of each GPU.
std::optional<IdSet<unsigned>> indexes_in(std::string_view detail) try {
  if (detail.starts_with("IDX:") && may_be_cut(detail.substr(4))) return std::nullopt;
  if (detail.starts_with("IDX:")) return IdSet<unsigned>::parse(detail.substr(4));
  if (detail.find('/') == std::string_view::npos) return std::nullopt;
  IdSet<unsigned> indexes;
  unsigned index = 0;
  for (const std::string_view share : split(detail, ",")) {
    if (!share.starts_with("0/")) indexes.add(index);
    ++index;
  }
  return indexes;
} catch (const Error&) {
  return std::nullopt;  // as for "IDX:N/A"
}

// "gpu:a100:2(IDX:0,3),shard:2(0/4,2/4),bandwidth(CNT:5)"
std::optional<GresIndexes> parse_gres_detail(std::string_view text) {
  GresIndexes all;
  for (std::string_view item : split(text, ")")) {
    if (item.starts_with(',')) item.remove_prefix(1);
    const std::size_t bracket = item.find('(');
    if (bracket == std::string_view::npos) return std::nullopt;
    std::string kind(item.substr(0, item.find_first_of(":(")));
    if (kind == "shard" || kind == "mps") kind = "gpu";
    const std::string_view detail = item.substr(bracket + 1);
    if (detail.starts_with("CNT:") && kind != "gpu") continue;  // a kind without files
    const auto indexes = indexes_in(detail);
    if (!indexes) return std::nullopt;
    all[kind] |= *indexes;
  }
  return all;
}

template <typename Number>
Number number_field(std::string_view line, std::string_view key) {
  return to_number<Number>(value_after(line, key, ' ').value_or("")).value_or(0);
}

std::string ask_scontrol(const std::string& slurm_conf, const std::string& job) {
  const auto details = output_of([&] {
    setenv("SLURM_CONF", slurm_conf.c_str(), 1);
    return execlp("scontrol", "scontrol", "--details", "show", "job", job.c_str(), nullptr) == 0;
  });
  return details.value_or("");
}

}  // namespace

std::optional<Allocation> allocation_in(std::string_view answer) {
  const auto cores = value_after(answer, "cores=", ' ');
  if (!cores) return std::nullopt;
  Allocation allocation{CoreSet::parse(*cores), number_field<std::uint64_t>(answer, "memory=")};
  allocation.cpus = number_field<unsigned>(answer, "cpus=");
  if (const auto gres = value_after(answer, "gres=", ' ')) allocation.gres = parse_gres_detail(*gres);
  return allocation;
}

std::string fields_from_scontrol(std::string_view details, const std::string& node,
                                 unsigned threads_per_core) try {
  std::string fields;
  for (const std::string_view line : split(details, "\n")) {
    const auto field = [&](std::string_view key) { return value_after(line, key, ' ').value_or(""); };
    if (!trim(line).starts_with("Nodes=") || !find_host(field("Nodes="), node)) continue;
    if (!fields.empty() || may_be_cut(field("CPU_IDs="))) return "";
    const ThreadSet threads = ThreadSet::parse(field("CPU_IDs="));
    CoreSet cores;
    for (const Thread thread : threads) cores.add(Core{number(thread) / std::max(1U, threads_per_core)});
    fields = formatted(" cpus={} memory={} cores={} gres={}", threads.size(), field("Mem="), cores.list(),
                       field("GRES="));
  }
  return fields;
} catch (const Error&) {
  return "";
}

std::optional<JobAnswers> ask_about_jobs(const std::string& slurm_conf, const std::string& node,
                                         unsigned threads_per_core, std::span<const std::uint32_t> jobs,
                                         bool with_steps) {
  const auto lines = output_of([&] {
    slurm_init(slurm_conf.c_str());
    for (const std::uint32_t job : jobs) {
      alarm(kChildSeconds);  // restarts the time limit for each job
      print_to(stdout, "\njob={}", job);
      if (!pinfold_print_allocation(node.c_str(), job)) return false;
      if (with_steps) pinfold_print_steps(job);
    }
    return true;
  });
  if (!lines) return std::nullopt;
  JobAnswers answers;
  for (const std::string_view line : split(*lines, "\n")) {
    const auto job = number_field<std::uint32_t>(line, "job=");
    answers[job] = line;
    if (!value_after(line, "user=", ' ') || allocation_in(line)) continue;
    // Asked by its plain id for the first job of an array, scontrol would show the whole array.
    const std::string name = value_after(line, "alias=", ' ').value_or(std::to_string(job));
    answers[job] += fields_from_scontrol(ask_scontrol(slurm_conf, name), node, threads_per_core);
  }
  return answers;
}

GpusInUse gpus_in_use(std::string_view gres_used) {
  GpusInUse gpus;
  for (const std::string_view item : split(gres_used, ",")) {
    if (!item.starts_with("gpu:")) continue;
    const std::string_view head = item.substr(0, item.find("(IDX:"));
    gpus.count += to_number<unsigned>(head.substr(head.rfind(':') + 1)).value_or(0);
    if (head == item) continue;
    const std::string_view detail(head.end() + 1, gres_used.end());  // its list may have commas
    gpus.indexes |= indexes_in(detail.substr(0, detail.find(')'))).value_or(IdSet<unsigned>());
  }
  return gpus;
}

}  // namespace pinfold
