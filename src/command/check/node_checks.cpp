// Checks the node line for contradictions, and compares it with the hardware and with slurmctld's record.
#include <cstdlib>

#include "command/check/context.h"
#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

// Reports a line that is wrong only because Slurm leaves out the efficiency cores. False for any other.
bool report_efficiency_cores(CheckContext& node, const Finding& wrong) {
  Numbering with_all = node.config.numbering;
  with_all.drops_efficiency_cores = false;
  const Topology all = node.target.hwloc.topology(with_all);
  const unsigned left_out = all.core_count() - node.machine.topology().core_count();
  if (left_out == 0 || !check_geometry(all, {}, node.config.geometry, false).empty()) return false;
  Finding finding = wrong;
  finding.text = message(
      "the line counts {} efficiency cores that Slurm leaves out, so the node drains or jobs share cores. "
      "Without them it is {}",
      left_out, wrong.remedy.text());
  add_with_slurmd_parameter(node, std::move(finding), "allow_ecores");
  return true;
}

void check_shape(CheckContext& node) {
  const Geometry& line = node.config.geometry;
  const Topology& topology = node.machine.topology();
  Findings findings =
      check_geometry(topology, node.target.hwloc.offline_cpus(), line, node.configured.overrides);
  if (findings.empty()) findings = check_unused_threads(topology, line, node.config.numbering);
  if (!findings.empty()) node.cannot_rule_out({Code::smt_off, Code::cpus_offline, Code::wrong_geometry});
  // A wrong node line is an error if it makes Slurm reject a Cores=.
  const bool rejects_cores = std::ranges::any_of(node.configured.gres, [&](const GresLine& gres) {
    return !slurm_takes_cores(node.registered, node.release, gres.cores);
  });
  for (Finding& finding : findings) {
    if (finding.code == Code::wrong_geometry && rejects_cores) finding.severity = Severity::error;
    if (finding.code == Code::wrong_geometry && report_efficiency_cores(node, finding)) continue;
    node.add_on_node_line(std::move(finding));
  }
}

void check_cpu_count(CheckContext& node) {
  const Geometry& line = node.config.geometry;
  const std::optional<unsigned> written = node.configured.node_line.written_cpus();
  if (written && *written != line.cpus && !node.has_wrong_shape()) {
    node.add_on_node_line(
        {Code::settings_conflict,
         message("CPUs={} counts neither the line's sockets, its cores nor its threads, so Slurm logs an "
                 "error and gives the node {} CPUs",
                 *written, line.cpus),
         message("make the counts agree, as 'slurmd -C' prints them on the node"), Severity::warning});
  }

  const bool counts_sockets = line.cpus != line.cores() && line.cpus != line.threads();
  if (counts_sockets && !node.release.cpus_may_count_sockets && !node.configured.selects_whole_nodes()) {
    const Line& source = node.configured.node_line.line;
    const Setting right{"CPUs", std::to_string(line.threads())};
    node.add(
        {Code::settings_conflict,
         message("CPUs={} counts neither the cores nor the threads, so slurmctld does not start", line.cpus),
         right},
        source, {set_on_line(source, right)});
  }
}

// The share of RealMemory= that a node must have for slurmctld to accept it.
double required_share(const ConfiguredNode& configured) {
  constexpr std::string_view kPrefix = "node_reg_mem_percent=";
  for (const std::string& parameter : configured.slurm.items("SlurmctldParameters")) {
    if (lower(parameter).starts_with(kPrefix))
      return std::strtod(parameter.c_str() + kPrefix.size(), nullptr) / 100;
  }
  return configured.node_line.is_in_cloud() ? 0.9 : 1;
}

// A memory module is at least 1/40 of a machine's memory. A smaller shortfall is not a failed module.
constexpr std::uint64_t kSmallestModuleDivisor = 40;

void check_memory(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  const auto& found = node.facts.memory_mib;
  Remedy remedy = message("give the line a RealMemory=, as 'slurmd -C' prints it");
  if (found) remedy = safe_real_memory(*found);
  if (!found) node.skip("memory", {Code::memory_too_high});

  if (node.config.schedules_memory && node.config.memory_mib <= 1 && !configured.dynamic) {
    const bool jobs_fail = node.config.limits_memory() || configured.slurm.has("DefMemPerCPU");
    node.add_on_node_line(
        {Code::memory_unset,
         message("memory is scheduled and the line has no RealMemory=, so the node has 1 MiB "
                 "to give its jobs"),
         remedy, error_if(jobs_fail)});
  }
  // slurmctld skips the next two checks under the cluster's config_overrides, but not under a node's own.
  if (configured.slurm.mentions("SlurmdParameters", "config_override")) return;
  if (found && static_cast<double>(*found) <
                   static_cast<double>(node.config.memory_mib) * required_share(configured)) {
    // A large shortfall may be a failed memory module, which an edit would hide.
    if (*found < node.config.memory_mib - node.config.memory_mib / kSmallestModuleDivisor) {
      remedy = message("look for a failed memory module. If the machine has all of its memory, write {}",
                       remedy.text());
    }
    node.add_on_node_line(
        {Code::memory_too_high,
         message("the line has RealMemory={} and the machine has {} MiB, so slurmctld marks "
                 "the node invalid",
                 node.config.memory_mib, *found),
         remedy});
  }
  const std::uint64_t disk = configured.node_line.number("TmpDisk").value_or(0);
  if (disk > 0 && !node.facts.tmp_disk_mib) node.skip("TmpDisk", {Code::tmpdisk_too_high});
  if (node.facts.tmp_disk_mib && disk > *node.facts.tmp_disk_mib) {
    node.add_on_node_line(
        {Code::tmpdisk_too_high,
         message("the line has TmpDisk={} and TmpFS has {} MiB, so slurmctld marks the node "
                 "invalid",
                 disk, *node.facts.tmp_disk_mib),
         message("mount the right file system on {}. If this is the right one, write TmpDisk={}",
                 configured.tmp_directory(), *node.facts.tmp_disk_mib)});
  }
}

// The cores that no job can get. Under CR_Socket, that is each whole socket that has a reserved core.
CoreSet kept_from_jobs(const CheckContext& node, const CoreSet& reserved) {
  const Keys& slurm = node.configured.slurm;
  if (!slurm.mentions("SelectTypeParameters", "CR_Socket") || slurm.is_on("AllowSpecResourcesUsage"))
    return reserved;
  return node.machine.whole_sockets(reserved);
}

// A GPU whose Cores= no job can get, although not all of them are reserved. Null if there is none.
const GresDevice* stranded_gpu(const CheckContext& node, const CoreSet& reserved, const CoreSet& kept) {
  if (node.has_wrong_shape()) return nullptr;
  for (const GresDevice& device : node.devices) {
    if (device.name == "gpu" && device.cores.within(kept) && !device.cores.within(reserved)) return &device;
  }
  return nullptr;
}

void check_written_reservation(CheckContext& node) {
  const Geometry& line = node.config.geometry;
  const Reservation written = node.configured.node_line.written_reservation();
  const CoreSet reserved = node.config.reservation.cores(node.machine);
  const CoreSet kept = kept_from_jobs(node, reserved);
  const char* reserving_key = written.threads.empty() ? "CoreSpecCount" : "CpuSpecList";
  const auto report = [&](Severity severity, const char* key, std::string text, Remedy remedy) {
    node.add({Code::bad_reservation, std::move(text), std::move(remedy), severity},
             node.configured.node_line.source(key));
  };
  const std::string reserve_fewer = message("reserve fewer cores");
  if (written.threads.extent() > line.cpus) {
    report(
        Severity::warning, "CpuSpecList",
        message("CpuSpecList={} goes beyond the line's {} CPUs, so Slurm ignores it and jobs get those cores",
                written.threads.list(), line.cpus),
        message("write abstract CPU ids, as 'pinfold map --cpus LIST --json' gives them"));
  } else if (written.threads.empty() && written.core_count >= line.cores()) {
    report(error_if(line.cores() == 1), "CoreSpecCount",
           message("CoreSpecCount={} leaves none of the {} cores, so Slurm reserves one", written.core_count,
                   line.cores()),
           reserve_fewer);
  } else if (!reserved.empty() && !node.has_found(Code::cpus_offline) && kept == node.machine.all_cores()) {
    report(Severity::error, reserving_key,
           message("reserving {} leaves nothing that Slurm can allocate, so no job runs here",
                   numbered("core", reserved)),
           reserve_fewer);
  } else if (const GresDevice* gpu = stranded_gpu(node, reserved, kept)) {
    // Only before 23.02 is Slurm sure to refuse such jobs. On 24.11 it depends on other settings too.
    const bool is_sure = node.release.version < release_number(23, 2);
    report(error_if(is_sure), reserving_key,
           message("under CR_Socket, reserving {} keeps the socket of {} from jobs, so Slurm may refuse "
                   "those that ask for a GPU",
                   numbered("core", reserved), gpu->path),
           reserve_fewer);
  } else if (!written.threads.empty() && written.core_count > 0) {
    report(Severity::warning, "CoreSpecCount",
           message("Slurm ignores CoreSpecCount= when CpuSpecList= is set"), take_out("one of them"));
  }
  const std::uint64_t memory = node.configured.node_line.number("MemSpecLimit").value_or(0);
  if (memory > 0 && memory >= node.config.memory_mib) {
    report(Severity::warning, "MemSpecLimit",
           message("MemSpecLimit={} leaves none of RealMemory={}, so Slurm ignores it", memory,
                   node.config.memory_mib),
           message("reserve less memory"));
  }
}

void check_against_slurmctld(CheckContext& node) {
  if (!node.facts.slurmctld) return node.skip("slurmctld");
  const NodeConfig& config = node.config;
  SlurmctldNode theirs = *node.facts.slurmctld;
  theirs.reservation.from_first = config.reservation.from_first;
  for (Finding& finding : check_slurmctld(node.machine, config.geometry, config.reservation, theirs)) {
    node.add_on_node_line(std::move(finding));
  }
}

// Whether the remedy would change the CPU count of a node that works. The site may hold CPUs back on purpose,
// and its users size their jobs by that count.
bool resizes_working_node(const CheckContext& node, const Finding& finding) {
  const Settings& settings = finding.remedy.settings;
  const auto cpus = std::ranges::find(settings, "CPUs", &Setting::key);
  return finding.severity != Severity::error && cpus != settings.end() &&
         cpus->value != std::to_string(node.config.geometry.cpus);
}

}  // namespace

void CheckContext::add_on_node_line(Finding finding) {
  const Line& line = configured.node_line.line;
  const Settings settings = finding.remedy.settings;
  if (settings.empty()) return add(std::move(finding), line);
  if (configured.stands_for_unseen) {
    finding.remedy = message("see with 'slurmd -C' that these nodes are all alike, and then write {}",
                             settings_text(settings));
    return add(std::move(finding), line);
  }
  if (resizes_working_node(*this, finding)) {
    finding.remedy = message("write {}, if jobs are to have that many CPUs in place of {}",
                             settings_text(settings), config.geometry.cpus);
    return add(std::move(finding), line);
  }
  add(std::move(finding), line, set_for_node(configured, settings));
}

void check_node_line(CheckContext& node) {
  if (node.configured.dynamic && node.facts.dynamic_line.empty())
    node.skip("the --conf of this dynamic node");
  check_shape(node);
  check_cpu_count(node);
  check_memory(node);
  check_written_reservation(node);
  check_against_slurmctld(node);
}

}  // namespace pinfold
