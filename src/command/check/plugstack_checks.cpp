// The arguments of pinfold's SPANK plugin in plugstack.conf, and whether choose-cores suits a node.
#include "command/check/context.h"
#include "command/slurmconf/release.h"
#include "coremap/ledger.h"
#include "pinfold/settings.h"

namespace pinfold {
namespace {

Finding ignored(std::string text, std::string remedy) {
  return {Code::plugstack_ignored, std::move(text), std::move(remedy), Severity::warning};
}

std::optional<Finding> judge_argument(const std::string& argument) {
  pinfold_settings settings{};
  if (!pinfold_read_setting(argument.c_str(), &settings)) {
    return ignored(message("pinfold ignores the argument {}", argument),
                   message("the arguments are {}", PINFOLD_GOOD_SETTINGS));
  }
  const char* list = pinfold_value_of(argument.c_str(), "default");
  const pinfold_options options = pinfold_read_default(list == nullptr ? "" : list);
  if (options.bad_size == 0) return std::nullopt;
  return ignored(
      message("pinfold ignores '{}' in {}", std::string_view(options.bad, options.bad_size), argument),
      message("the choices are {}", PINFOLD_GOOD_OPTIONS));
}

CoreChoiceLimits core_choice_limits(const CheckContext& node) {
  const std::vector<std::string>& plugins = node.configured.task_plugins;
  const auto pinfold = std::ranges::find(plugins, kPinfoldPlugin);
  const bool keeps_order = node.release.version < release_number(23, 11);
  const Geometry& line = node.machine.geometry();
  const Geometry hardware = node.machine.topology().detected();
  const bool splits_cores =
      line.threads_per_core < hardware.threads_per_core && !node.config.numbering.skips_unused_threads;
  return {.constrains_cores = node.config.cgroup.constrain_cores,
          .affinity_runs_first = keeps_order && pinfold != plugins.end() &&
                                 std::ranges::find(plugins, "task/affinity") < pinfold,
          .has_whole_cores = !splits_cores && !hides_sockets(node.machine),
          .schedules_sockets = node.configured.slurm.mentions("SelectTypeParameters", "CR_Socket"),
          .enforces_binding_by_default = node.config.enforces_binding_by_default};
}

void check_core_choice(CheckContext& node, CoreChoice setting, const Line& line) {
  auto [in_effect, why] = allowed_core_choice(setting, core_choice_limits(node));
  if (!node.configured.has_task_plugin(kPinfoldPlugin)) {
    in_effect = CoreChoice::off;
    why = message("TaskPlugin does not have task/cgroup_pinfold");
  }
  if (in_effect == setting) return;
  node.add(
      {Code::choose_cores_limited,
       message("choose-cores={} acts as {}: {}", core_choice_name(setting), core_choice_name(in_effect), why),
       message("change that, or write choose-cores={}", core_choice_name(in_effect)),
       in_effect == CoreChoice::off ? Severity::warning : Severity::advice},
      line);
}

// slurmctld knows at most which socket a GPU is on, and only from Cores=. choose-cores=socket helps if a GPU
// is beside part of a socket, and choose-cores=node if slurmctld does not know the socket.
void advise_on_core_choice(CheckContext& node) {
  const Machine& machine = node.registered;
  bool is_part_of_socket = false;
  bool is_part_of_node = false;
  for (const PciGpu& gpu : node.facts.gpus) {
    const CoreSet beside = machine.cores_of(gpu.location.cpus);
    is_part_of_socket = is_part_of_socket || beside != machine.whole_sockets(beside);
    is_part_of_node =
        is_part_of_node || (!beside.empty() && machine.whole_sockets(beside) != machine.all_cores());
  }
  const bool needs_node = is_part_of_node && !knows_gpu_sockets(node.configured);
  const CoreChoice wanted = needs_node ? CoreChoice::node : CoreChoice::socket;
  const CoreChoice allowed = allowed_core_choice(wanted, core_choice_limits(node)).first;
  const bool helps = allowed == CoreChoice::node || (allowed == CoreChoice::socket && is_part_of_socket);
  if (!helps || !node.configured.cluster->is_shared(node.configured.stands_for)) return;
  node.add_on_node_line(
      {Code::choose_cores_off,
       message("jobs share this node, and slurmctld does not know which cores are nearest to each GPU"),
       message(
           "with task/cgroup_pinfold, give spank_pinfold.so the argument choose-cores={} in plugstack.conf",
           core_choice_name(allowed)),
       Severity::advice});
}

}  // namespace

Findings check_plugstack(const Cluster& cluster) {
  Findings findings;
  for (const PlugstackLine& each : cluster.plugstack()) {
    const auto add = [&](Finding finding) { findings.push_back(found_at(std::move(finding), each.line)); };
    if (each.is_include) {
      add(ignored(message("Slurm ignores '{}' after the file of an include line", join(each.arguments, " ")),
                  message("put arguments on the plugin's own line, in place of the include line")));
      continue;
    }
    for (const std::string& argument : each.arguments) {
      if (auto finding = judge_argument(argument)) add(std::move(*finding));
    }
  }
  return findings;
}

void check_choose_cores(CheckContext& node) {
  if (node.has_wrong_shape() || node.configured.selects_whole_nodes()) return;
  // Where several lines load the plugin, it reads the arguments of each.
  pinfold_settings settings{};
  Line line;  // the last that changes choose-cores
  for (const PlugstackLine& each : node.configured.cluster->plugstack()) {
    if (each.is_include) continue;
    const pinfold_core_choice before = settings.core_choice;
    for (const std::string& argument : each.arguments) pinfold_read_setting(argument.c_str(), &settings);
    if (settings.core_choice != before) line = each.line;
  }
  if (settings.core_choice == PINFOLD_CORES_NODE) return check_core_choice(node, CoreChoice::node, line);
  if (settings.core_choice == PINFOLD_CORES_SOCKET) return check_core_choice(node, CoreChoice::socket, line);
  const bool has_task_plugin = vocabulary_covers(node.release.version);
  if (has_task_plugin && node.configured.declares_gpus()) advise_on_core_choice(node);
}

void check_roll_back(CheckContext& node) {
  if (node.facts.moved_jobs.empty() || node.configured.has_task_plugin(kPinfoldPlugin)) return;
  node.add(
      {Code::early_roll_back,
       message("TaskPlugin does not have task/cgroup_pinfold, so new jobs can get the cores of the jobs that "
               "choose-cores has moved: {}",
               join(node.facts.moved_jobs, ", ")),
       message(
           "keep task/cgroup_pinfold with choose-cores=off, or drain the node, until those jobs have ended"),
       Severity::warning},
      node.configured.slurm.line("TaskPlugin"));
}

}  // namespace pinfold
