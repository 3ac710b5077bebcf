#include "command/run/here.h"

#include <algorithm>

#include "command/slurmconf/cluster.h"
#include "place/gpu_shares.h"
#include "spool/slurmd_state.h"
#include "system/affinity.h"

namespace pinfold {
namespace {

// As gres.conf(5) has it under Flags. Without a config, the kind of device file tells the vendor.
std::vector<const char*> slurms_gpu_variables(const TargetNode& target, const Node& node) {
  const char* by_vendor = has_render_nodes(node.devices) ? kRocrVariable : kCudaVariable;
  if (!target.configured) return {by_vendor};
  const ConfiguredNode& configured = *target.configured;
  const auto gpus = std::ranges::find(configured.all_gres, "gpu", &GresLine::name);
  const bool has_line = gpus != configured.all_gres.end();
  const std::string flags = has_line ? lower(gpus->line.find("Flags").value_or("")) : "";
  if (flags.find("no_gpu_env") != std::string::npos) return {};

  constexpr std::array kFlags{"nvidia_gpu_env", "amd_gpu_env", "intel_gpu_env", "opencl_env"};
  std::vector<const char*> names;
  for (std::size_t at = 0; at < kFlags.size(); ++at) {
    if (flags.find(kFlags.at(at)) != std::string::npos) names.push_back(kGpuVariables.at(at));
  }
  if (!names.empty()) return names;
  if (configured.autodetect == "oneapi") return {kLevelZeroVariable};
  if (configured.autodetects || !has_line) return {by_vendor};
  return {kGpuVariables.begin(), kGpuVariables.end()};
}

// Of the site's settings the command takes only nics=, since that describes the hardware.
void take_sites_nics(Node& node, const std::vector<std::string>& settings) {
  for (const std::string& setting : settings) {
    if (pinfold_value_of(setting.c_str(), "nics") != nullptr)
      pinfold_read_setting(setting.c_str(), &node.settings);
  }
}

// Nothing outside a job, and nothing under task/cgroup, where a survey could only be left over from before a
// roll-back. Each worker runs this, so it saves time by not expanding the node lines.
std::optional<Spool> spool_of_task_plugin(const Sources& sources) try {
  const std::string node = named_node(sources);
  if (node.empty()) return std::nullopt;
  ConfigFiles files;
  Keys slurm;
  std::string cluster_name;
  read_config(files, find_slurm_conf(sources, std::nullopt), cluster_name, [&](const Line& line) {
    if (line.settings.size() == 1) slurm.add(line);
  });
  if (slurm.value("TaskPlugin").find("cgroup_pinfold") == std::string::npos) return std::nullopt;
  return spool_of(slurm, node);
} catch (const Error&) {
  return std::nullopt;
}

std::optional<Node> surveyed_node(const Spool& spool) {
  std::optional<Survey> survey = read_any_survey(spool);
  if (!survey) return std::nullopt;
  Node node = node_in(std::move(*survey));
  if (const auto state = read_slurmd_state(spool)) take_sites_nics(node, state->settings);
  return node;
}

// A container may have no slurm.conf, or one that does not describe it.
TargetNode load_live_target(const Sources& sources) try {
  return load_target(sources, false);
} catch (const Error&) {
  if (!sources.conf.empty() || !sources.node.empty()) throw;
  TargetNode target = load_hardware(sources);
  target.facts = facts_of_this_machine(nullptr, std::nullopt);
  return target;
}

}  // namespace

Resources resources_of(const TargetNode& target) {
  Resources resources{{{}, target.machine()}, {}, {}, {}};
  Node& node = resources.node;
  node.online = node.machine.topology().online;
  node.devices = target.gpus(node.machine);
  if (target.configured) {
    for (const PlugstackLine& line : target.configured->cluster->plugstack()) {
      if (!line.is_include) take_sites_nics(node, line.arguments);
    }
  }
  resources.devices = Grants(node.devices.size(), true);
  const std::size_t gpus = group_gres(node.devices).size();
  if (gpus == 0) return resources;
  for (const char* name : slurms_gpu_variables(target, node))
    resources.gpu_variables.push_back({name, first_numbers(gpus)});
  return resources;
}

Resources own_resources(const ProcessEnvironment& environment, const Sources& sources) {
  std::optional<Node> node;
  if (const auto spool = spool_of_task_plugin(sources)) node = surveyed_node(*spool);
  if (!node) node = resources_of(load_live_target(sources)).node;
  refresh(*node);
  Grants open = open_devices(*node);
  return {std::move(*node), to_cpus(own_affinity()), std::move(open),
          gpu_variables_in(environment.look_up())};
}

}  // namespace pinfold
