// The state of one node's check, and the checks that share it. Each file of this folder has one topic.
#pragma once

#include <algorithm>

#include "command/check/checker.h"
#include "command/check/edits.h"
#include "command/slurmconf/cluster.h"
#include "command/slurmconf/vocabulary.h"

namespace pinfold {

inline constexpr const char* kPinfoldPlugin = "task/cgroup_pinfold";

inline Remedy take_out(std::string_view what) { return message("take {} out", what); }

// The finding with its line, and with the edits that fix it.
inline Finding found_at(Finding finding, const Line& line, Edits edits = {}) {
  finding.text += line.remark();
  finding.file = line.file;
  finding.line = line.number;
  finding.edits = std::move(edits);
  return finding;
}

struct CheckContext {
  const TargetNode& target;
  const ConfiguredNode& configured = target.configured.value();
  const NodeConfig& config = configured.config;
  const pinfold_release& release = config.release;
  const HostFacts& facts = target.facts;
  const Machine machine = target.machine();
  const Machine registered = target.registered_machine();
  const std::vector<GresDevice> devices = target.devices(registered);
  CheckResult result{};

  // Advice gets no edits, since they would change what jobs get on a cluster that works.
  void add(Finding finding, const Line& line, Edits edits = {}) {
    if (finding.severity == Severity::advice)
      return result.advice.push_back(found_at(std::move(finding), line));
    result.findings.push_back(found_at(std::move(finding), line, std::move(edits)));
  }
  // Adds a finding at the node line. If its remedy is settings, and they are sure to do no harm, it gets an
  // edit that changes this node alone.
  void add_on_node_line(Finding finding);
  // Adds a finding whose remedy is one setting, at that key's line in `keys`, with an edit that sets it.
  void add_on_key(Finding finding, const Keys& keys) {
    const Setting setting = finding.remedy.settings.at(0);
    add(std::move(finding), keys.line(setting.key), {set_key(keys, setting)});
  }
  // Adds a finding at the first of these lines of gres.conf, with edits that change them for this node alone.
  void add_with_rewrites(Finding finding, const std::vector<Rewrite>& rewrites) {
    add(std::move(finding), rewrites.front().old, rewrite_gres_for_node(configured, rewrites));
  }
  // The node may have these faults without a finding: their check did not run, or another fault hides them.
  void cannot_rule_out(std::initializer_list<Code> codes) { result.undecided.insert(codes); }
  void skip(std::string what, std::initializer_list<Code> node_faults = {}) {
    result.not_checked.push_back(std::move(what));
    cannot_rule_out(node_faults);
  }

  bool release_has(Vocabulary vocabulary, std::string_view term) const {
    return is_known(vocabulary, term, release.version);
  }
  bool has_found(Code code, Severity least = Severity::warning) const {
    return std::ranges::any_of(
        result.findings, [&](const Finding& each) { return each.code == code && each.severity <= least; });
  }
  // Checks that stop after an earlier finding use this, so that a mere warning does not hide an error.
  bool has_error(Code code) const { return has_found(code, Severity::error); }
  // Core ids and sockets mean little until the node line is fixed.
  bool has_wrong_shape() const {
    return has_found(Code::wrong_geometry) || has_found(Code::smt_off) || has_found(Code::cpus_offline);
  }
};

// For check_cluster.
Findings check_spelling(const Cluster& cluster, const HostFacts& facts);
Findings check_plugstack(const Cluster& cluster);

// For check_node, in this order: a later check leaves out what follows from an earlier finding.
void check_plugins(CheckContext& node);
void check_allocation(CheckContext& node);
void check_cgroup_keys(CheckContext& node);
void check_node_line(CheckContext& node);
void check_kernel(CheckContext& node);
void check_gres_lines(CheckContext& node);
void check_gres_counts(CheckContext& node);
void check_sockets(CheckContext& node);
void check_devices(CheckContext& node);
void check_stale_cores(CheckContext& node);
void give_advice(CheckContext& node);
void check_choose_cores(CheckContext& node);
void check_roll_back(CheckContext& node);

// For check_gres_counts, once the counts agree.
void check_links(CheckContext& node);

// Another way in which slurmd could count the sockets.
struct SocketChoice {
  const char* parameter;  // of SlurmdParameters; null where only the node line must change
  Machine machine;        // under a node line that has all of the hardware
};
// The choices that would give slurmctld other sockets than it has now, with the widest sockets first.
std::vector<SocketChoice> socket_choices(const CheckContext& node);
// Whether the cores beside each GPU are whole sockets of this machine, and Slurm would accept them as Cores=.
bool gpus_match_sockets(const CheckContext& node, const Machine& machine);
// Adds a finding whose remedy is to add that slurmd parameter, and to write these settings on the node line.
void add_with_slurmd_parameter(CheckContext& node, Finding finding, const char* parameter,
                               Settings settings = {});

// A RealMemory= 1% below what the machine has, since a later kernel may report a little less.
inline Setting safe_real_memory(std::uint64_t found_mib) {
  return {"RealMemory", std::to_string(found_mib - found_mib / 100)};
}

using GresLines = std::vector<const GresLine*>;  // in Slurm's order
GresLines lines_named(const ConfiguredNode& configured, const std::string& name);

// Whether slurmctld keeps a record for each line of gres.conf with this name, and not just a count.
bool slurmctld_records_lines(const ConfiguredNode& configured, const std::string& name);

// Whether Cores= or AutoDetect tells slurmctld where the GPUs are.
bool knows_gpu_sockets(const ConfiguredNode& configured);

// Whether the cluster has only one node, so that a setting for the whole cluster affects no other.
inline bool has_one_node(const Cluster& cluster) {
  return cluster.node_names().size() == 1 && !cluster.takes_dynamic_nodes();
}

// Whether PluginDir lacks this plugin, such as cgroup/v2, and has others of its type. False if unknown.
bool lacks_plugin(const HostFacts& facts, const std::string& name);

// How many GPUs the driver or the topology shows. Nothing where that is not known.
std::optional<std::uint64_t> gpus_present(const CheckContext& node);

}  // namespace pinfold
