#include "command/slurmctld/allocation.h"

#include <algorithm>

#include "command/process/child.h"
#include "command/process/processes.h"
#include "command/slurmconf/hosts.h"
#include "pinfold/allocations.h"

namespace pinfold {
namespace {

// Slurm prints a list of ids into 128 bytes, and drops the rest without a mark.
bool may_be_cut(std::string_view list) { return list.size() >= 127; }

// Which devices the brackets after a GRES name: "IDX:0,3", or for shares "0/4,2/4", with a pair for each GPU.
std::optional<IdSet<unsigned>> indexes_in(std::string_view detail) {
  if (detail.starts_with("IDX:")) {
    const std::string_view list = detail.substr(4);
    if (may_be_cut(list)) return std::nullopt;
    return IdSet<unsigned>::parse(list);
  }
  if (detail.find('/') == std::string_view::npos) return std::nullopt;
  IdSet<unsigned> indexes;
  unsigned index = 0;
  for (const std::string_view share : split(detail, ",")) {
    if (!share.starts_with("0/")) indexes.add(index);
    ++index;
  }
  return indexes;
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

std::optional<Allocation> allocation_in(std::string_view line) {
  const auto cores = value_after(line, "cores=", ' ');
  if (!cores) return std::nullopt;
  Allocation allocation{CoreSet::parse(*cores), number_field<std::uint64_t>(line, "memory=")};
  allocation.cpus = number_field<unsigned>(line, "cpus=");
  if (const auto gres = value_after(line, "gres=", ' ')) allocation.gres = parse_gres_detail(*gres);
  return allocation;
}

}  // namespace

JobRecords parse_job_records(std::string_view lines) {
  JobRecords records;
  for (const std::string_view line : split(lines, "\n")) {
    const auto job = number_field<std::uint32_t>(line, "job=");
    const auto step = value_after(line, "step=", ' ');
    if (!step) {
      const std::string alias = value_after(line, "alias=", ' ').value_or("");
      records[job] = {number_field<uid_t>(line, "user="), alias, allocation_in(line), {}};
    } else if (records.contains(job)) {
      records[job].step_tres[*step] = value_after(line, "tres=", ' ').value_or("");
    }
  }
  return records;
}

std::optional<Allocation> parse_scontrol_details(std::string_view details, const std::string& node,
                                                 unsigned threads_per_core) try {
  std::optional<Allocation> found;
  for (const std::string_view line : split(details, "\n")) {
    const auto field = [&](std::string_view key) { return value_after(line, key, ' ').value_or(""); };
    if (!trim(line).starts_with("Nodes=") || !find_host(field("Nodes="), node)) continue;
    if (found || may_be_cut(field("CPU_IDs="))) return std::nullopt;
    const ThreadSet threads = ThreadSet::parse(field("CPU_IDs="));
    found = {
        {}, number_field<std::uint64_t>(line, "Mem="), parse_gres_detail(field("GRES=")), threads.size()};
    for (const Thread thread : threads)
      found->cores.add(Core{number(thread) / std::max(1U, threads_per_core)});
  }
  return found;
} catch (const Error&) {
  return std::nullopt;
}

JobRecords ask_job_records(const std::string& slurm_conf, const std::string& node, unsigned threads_per_core,
                           std::span<const std::uint32_t> jobs) {
  if (jobs.empty()) return {};
  const auto allocations = output_of(
      [&] { return pinfold_print_allocations(slurm_conf.c_str(), node.c_str(), jobs.data(), jobs.size()); });
  if (!allocations) return {};
  const auto steps =
      output_of([&] { return pinfold_print_steps(slurm_conf.c_str(), jobs.data(), jobs.size()); });
  JobRecords records = parse_job_records(*allocations + steps.value_or(""));

  for (auto& [job, record] : records) {
    if (record.allocation || std::ranges::count(jobs, job) == 0) continue;
    // By its plain id, the first job of an array would bring all the others.
    const std::string name = record.alias.empty() ? std::to_string(job) : record.alias;
    const auto details = output_of_program({"scontrol", "--details", "show", "job", name}, slurm_conf);
    record.allocation = parse_scontrol_details(details.value_or(""), node, threads_per_core);
  }
  return records;
}

}  // namespace pinfold
