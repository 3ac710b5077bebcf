#include "command/run/here.h"

#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "command/slurmconf/cluster.h"
#include "place/gpu_shares.h"
#include "place/placement.h"
#include "spool/slurmd_state.h"
#include "spool/survey.h"
#include "system/affinity.h"
#include "system/device_tree.h"
#include "system/nic_states.h"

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

// Of the site's settings, only its list of NICs describes the node.
void take_sites_nics(Node& node, const std::vector<std::string>& settings) {
  for (const std::string& setting : settings) {
    if (pinfold_value_of(setting.c_str(), "nics") != nullptr)
      pinfold_read_setting(setting.c_str(), &node.settings);
  }
}

// Nothing outside a job, or under task/cgroup, where a survey would be from before a roll-back. Each worker
// does this, so the node lines are not expanded.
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
  // Of the node line, placement needs only that each core has a number.
  const Geometry detected = survey->topology.detected();
  const Geometry geometry{1, survey->topology.core_count(), detected.threads_per_core, detected.cpus};
  Node node{{}, Machine(std::move(survey->topology), geometry, {})};
  node.devices = std::move(survey->devices);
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

// A runtime stops at the first number that it has no GPU for. Names, as of MIG instances, cannot be matched
// with device files, so they must cover all GPUs.
std::vector<Gres> selected_by(const Variable& variable, const std::vector<Gres>& gpus) {
  const std::vector<std::string_view> entries = split(variable.value, ",");
  std::vector<Gres> selected;
  for (const std::string_view entry : entries) {
    const auto position = to_number<long>(trim(entry));
    if (!position && entries.size() == gpus.size()) return gpus;
    if (!position) throw Error("cannot tell which GPUs {}={} names", variable.name, variable.value);
    if (*position < 0 || *position >= std::ssize(gpus)) break;
    selected.push_back(gpus[static_cast<std::size_t>(*position)]);
  }
  return selected;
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
  std::vector<unsigned> numbers(group_gres(node.devices).size());
  std::iota(numbers.begin(), numbers.end(), 0);
  if (numbers.empty()) return resources;
  for (const char* name : slurms_gpu_variables(target, node))
    resources.gpu_variables.push_back({name, join(numbers, ",")});
  return resources;
}

Resources own_resources(const Environment& environment, const Sources& sources) {
  std::optional<Node> node;
  if (const auto spool = spool_of_task_plugin(sources)) node = surveyed_node(*spool);
  if (!node) node = resources_of(load_live_target(sources)).node;
  Resources resources{std::move(*node), to_cpus(own_affinity()), {}, {}};
  resources.node.online = online_cpus();
  // access() asks the device fence too, and wakes no driver.
  for (GresDevice& device : resources.node.devices) {
    device.id = device_id(device.path).value_or(DeviceId{});
    resources.devices.push_back(access(device.path.c_str(), R_OK | W_OK) == 0);
  }
  for (const char* name : kGpuVariables) {
    if (environment.has(name)) resources.gpu_variables.push_back({name, environment.get(name)});
  }
  return resources;
}

PlacementRequest own_request(const Environment& environment, const Resources& resources,
                             const std::string& words) {
  PlacementRequest request;
  request.asked_words = words;
  request.gpu_variables = resources.gpu_variables;
  request.user_variables = users_variables(environment.look_up());
  const unsigned wanted = words_in_effect(resources.node, request).set;
  if ((wanted & PINFOLD_WORD_NIC) == 0) return request;
  request.nics = with_present_states(resources.node.machine.topology().nics);
  if ((wanted & PINFOLD_NIC_BY_NAME) == 0 && site_chooses_ucx_devices())
    request.user_variables.push_back({kUcxVariable, ""});
  return request;
}

Grants visible_devices(const Node& node, const Grants& open, const Environment& environment) {
  // Each applies to what the one before has left. HIP reads CUDA's variable where its own is not set.
  std::vector<const char*> names{kCudaVariable};
  if (has_render_nodes(node.devices)) {
    const char* of_hip = environment.has(kHipVariable) ? kHipVariable : names.front();
    names = {kRocrVariable, of_hip};
    if (!environment.has(names[0]) && !environment.has(names[1])) names = {kLevelZeroVariable};
  }
  std::vector<Gres> gpus = gpus_in_runtime_order(node.devices, open);
  for (const char* name : names) {
    if (environment.has(name) && !gpus.empty()) gpus = selected_by({name, environment.get(name)}, gpus);
  }
  Grants visible = open;
  for (std::size_t file = 0; file < visible.size(); ++file) {
    if (node.devices[file].name == "gpu") visible[file] = false;
  }
  for (const Gres& gpu : gpus) gpu.grant(visible);
  return visible;
}

}  // namespace pinfold
