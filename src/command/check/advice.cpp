// Advice: settings that Slurm accepts and the admin may intend, but that cost the site something.
#include <set>

#include "command/check/context.h"
#include "command/target/gres_lines.h"
#include "command/target/guessed_locations.h"
#include "model/locality.h"

namespace pinfold {
namespace {

// How many different sets of sockets the GPUs are beside.
std::size_t gpu_groups(const CheckContext& node, const Machine& machine) {
  std::set<std::string> groups;
  for (const PciGpu& gpu : node.facts.gpus) {
    if (!gpu.location.cpus.empty()) groups.insert(right_cores(machine, gpu.location.cpus).list());
  }
  return groups.size();
}

void advise_on_swap(CheckContext& node) {
  const bool swap_may_matter = node.facts.has_swap != false && node.facts.accounts_swap != false;
  if (!node.config.limits_memory() || node.config.cgroup.constrain_swap || !swap_may_matter) return;
  node.add({Code::swap_unfenced,
            message("ConstrainSwapSpace is off, so on a node with swap a job over its memory "
                    "swaps without limit"),
            message("write ConstrainSwapSpace=yes, if such jobs are to be killed and every node's kernel "
                    "accounts for swap"),
            Severity::advice},
           node.configured.cgroup.line("ConstrainSwapSpace"));
}

Remedy give_the_rest(const Settings& settings) {
  return message("if jobs are to have the rest, write {}", settings_text(settings));
}

void advise_on_size(CheckContext& node) {
  const Topology& topology = node.machine.topology();
  const CpuSet given = node.machine.cpus_of(node.machine.all_cores());
  unsigned used_cores = 0;
  for (unsigned core = 0; core < topology.core_count(); ++core) {
    if (std::ranges::any_of(topology.threads_of(core), [&](Cpu cpu) { return given.has(cpu); })) ++used_cores;
  }
  if (used_cores * 2 <= topology.core_count()) {
    node.add_on_node_line(
        {Code::line_far_smaller,
         message("the line gives jobs {} of the machine's {} CPUs", given.size(), topology.cpus.size()),
         give_the_rest(node_line_settings(topology.detected())), Severity::advice});
  }
  const auto& memory = node.facts.memory_mib;
  if (memory && node.config.schedules_memory && !node.has_found(Code::memory_unset) &&
      node.config.memory_mib <= *memory / 2) {
    node.add_on_node_line(
        {Code::line_far_smaller,
         message("the line gives jobs {} of the machine's {} MiB", node.config.memory_mib, *memory),
         give_the_rest({safe_real_memory(*memory)}), Severity::advice});
  }
}

void advise_on_margin(CheckContext& node) {
  const auto& found = node.facts.memory_mib;
  if (!found || !node.config.schedules_memory || node.configured.dynamic || node.config.memory_mib > *found)
    return;
  const std::uint64_t reserved = node.configured.node_line.number("MemSpecLimit").value_or(0);
  if (reserved > 0 || node.config.memory_mib <= *found - *found / 100) return;
  node.add_on_node_line({Code::memory_no_margin,
                         message("jobs may use {} of the machine's {} MiB, so the kernel may kill slurmd or "
                                 "another service when they do",
                                 node.config.memory_mib, *found),
                         message("lower RealMemory=, or keep some for the system with MemSpecLimit="),
                         Severity::advice});
}

// This and advise_on_sockets return true if the node line must change before advice on Cores= is of any use.
bool advise_on_hidden_sockets(CheckContext& node) {
  const Geometry& line = node.registered.geometry();
  const Geometry hardware = node.machine.topology().detected();
  if (line.cores_per_socket > 1 || hardware.cores_per_socket == 1 || line.sockets == 1) return false;
  if (hardware.sockets == 1 && hardware.threads_per_core <= line.threads_per_core) return false;
  const bool renumbers_cores =
      std::ranges::any_of(node.configured.gres, [](const GresLine& each) { return !each.cores.empty(); });
  node.add_on_node_line(
      {Code::sockets_hidden,
       message("Slurm takes the line for {} sockets, so it cannot see the machine's {} of {} "
               "cores each, nor keep a job on one of them",
               line.sockets, hardware.sockets, hardware.cores_per_socket),
       message("give the node {}{}. Jobs may then get more CPUs than they ask for, to fill whole cores",
               settings_text(node_line_settings(hardware)),
               renumbers_cores ? ", and gres.conf the Cores= for that" : ""),
       Severity::advice});
  return true;
}

bool advise_on_sockets(CheckContext& node) {
  if (node.has_found(Code::autodetect_splits_socket) || node.has_found(Code::sockets_redrawn)) return true;
  if (gpus_match_sockets(node, node.registered)) return false;
  for (const SocketChoice& choice : socket_choices(node)) {
    if (!gpus_match_sockets(node, choice.machine)) continue;
    if (gpu_groups(node, choice.machine) <= gpu_groups(node, node.registered)) continue;
    const bool needs_parameter = choice.parameter != nullptr;
    node.add_on_node_line(
        {Code::sockets_too_wide,
         message("GPUs on one socket are beside different cores, which the scheduler sees only with {}",
                 needs_parameter ? choice.parameter : "smaller sockets"),
         message("{}give the node {}, and then write the Cores= that 'pinfold map --gres' shows",
                 needs_parameter ? "add that to SlurmdParameters, " : "",
                 settings_text(node_line_settings(choice.machine.geometry()))),
         Severity::advice});
    break;
  }
  return false;
}

void advise_on_absent_cores(CheckContext& node) {
  const std::vector<GresLine>& lines = node.configured.gres;
  const auto lacking = std::ranges::find_if(
      lines, [](const GresLine& line) { return line.name == "gpu" && line.cores.empty(); });
  if (lacking == lines.end()) return;
  node.add({Code::cores_unset,
            message("the GPUs are on different sockets and the line has no Cores=, so the scheduler picks "
                    "cores without regard to them"),
            message("add Cores=, as 'pinfold map --gres' shows on the node"), Severity::advice},
           lacking->line);
}

// Advice on Cores= is only for devices that have a line in gres.conf, and only if that line has no finding.
std::set<unsigned> records_to_skip(const CheckContext& node) {
  std::set<unsigned> records{kNoRecord};
  for (const Finding& finding : node.result.findings) records.insert(finding.record.value_or(kNoRecord));
  return records;
}

// This happens when SlurmdParameters has made the sockets smaller, and Cores= was left as it was.
void advise_on_wide_cores(CheckContext& node) {
  std::set<unsigned> reported = records_to_skip(node);
  for (const GresDevice& device : node.devices) {
    if (!cores_are_too_wide(node.registered, device) || !reported.insert(device.record).second) continue;
    node.add({Code::sockets_too_wide,
              message("Cores={} has more of Slurm's sockets than {} is beside, so the "
                      "scheduler takes them all to be as near",
                      device.cores.list(), device.path),
              message("write the Cores= that 'pinfold map --gres' shows"), Severity::advice},
             node.configured.gres[device.record].line);
  }
}

void advise_on_unlikely_cores(CheckContext& node) {
  const std::vector<const PciGpu*> usual = usual_gpus(node.facts.gpus, node.devices);
  const bool guessed = node.facts.topology_only;
  std::set<unsigned> reported = records_to_skip(node);
  for (std::size_t at = 0; at < node.devices.size(); ++at) {
    const GresDevice& device = node.devices[at];
    if (device.name != "gpu" || device.cores.empty() || (guessed && usual[at] == nullptr)) continue;
    const CpuSet& beside = guessed ? usual[at]->location.cpus : device.location.cpus;
    if (beside.empty() || node.registered.cpus_of(device.cores).meets(beside)) continue;
    if (!reported.insert(device.record).second) continue;
    const std::string cores = node.registered.cores_of(beside).list();
    Finding finding{Code::cores_unlikely,
                    message("Cores={} is on the socket of {}, but has none of cores {}, which are beside it",
                            device.cores.list(), device.path, cores),
                    message("name the socket that has those"), Severity::advice};
    if (guessed) {
      finding.text = message(
          "Cores={} is right for {} only if the driver does not number its files in the order "
          "of the PCI bus, by which it is beside cores {}",
          device.cores.list(), device.path, cores);
      finding.remedy = message("run 'pinfold check' on the node");
    }
    node.add(finding, node.configured.gres[device.record].line);
  }
}

void advise_on_enforce_binding(CheckContext& node) {
  const char* parameter = "ENFORCE_BINDING_GRES";
  const ConfiguredNode& configured = node.configured;
  if (!knows_gpu_sockets(configured) || node.config.enforces_binding_by_default ||
      configured.allocator != "select/cons_tres")
    return;
  if (!node.release_has(Vocabulary::select_parameters, parameter)) return;
  const std::string written = configured.slurm.value("SelectTypeParameters", "CR_Core_Memory");
  node.add({Code::enforce_binding_off,
            message("a job without --gres-flags=enforce-binding may get cores on another socket "
                    "than its GPUs. As the site's default, it makes jobs wait for near cores, and "
                    "rejects those that are wider than their GPUs' sockets"),
            message("if no job is that wide, write SelectTypeParameters={},{}", written, parameter),
            Severity::advice},
           configured.slurm.line("SelectTypeParameters"));
}

void advise_on_restricted_cores(CheckContext& node) {
  const char* key = "RestrictedCoresPerGPU";
  const ConfiguredNode& configured = node.configured;
  if (configured.allocator != "select/cons_tres" || !node.release_has(Vocabulary::node_keys, key)) return;
  if (configured.node_line.find(key) || !knows_gpu_sockets(configured)) return;
  if (!configured.cluster->is_shared(configured.stands_for, {"MaxCPUsPerNode", "MaxCPUsPerSocket"})) return;
  node.add_on_node_line(
      {Code::gpu_cores_unreserved, message("jobs without a GPU can take all of the cores on a GPU's socket"),
       message("if such jobs run here, keep some cores for each GPU with RestrictedCoresPerGPU="),
       Severity::advice});
}

}  // namespace

bool knows_gpu_sockets(const ConfiguredNode& configured) {
  const auto has_cores = [](const GresLine& line) { return line.name == "gpu" && !line.cores.empty(); };
  return configured.autodetects || std::ranges::any_of(configured.gres, has_cores);
}

void give_advice(CheckContext& node) {
  advise_on_swap(node);
  advise_on_margin(node);
  if (node.has_wrong_shape()) return;
  advise_on_size(node);
  for (Finding& advice : check_reservation(node.machine, node.config.reservation)) {
    node.add_on_node_line(std::move(advice));
  }
  if (advise_on_hidden_sockets(node) || !node.configured.declares_gpus() || advise_on_sockets(node)) return;
  advise_on_restricted_cores(node);
  advise_on_wide_cores(node);
  advise_on_unlikely_cores(node);
  if (gpu_groups(node, node.registered) < 2) return;
  if (!node.configured.autodetects) advise_on_absent_cores(node);
  advise_on_enforce_binding(node);
}

}  // namespace pinfold
