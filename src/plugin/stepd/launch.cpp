#include "plugin/stepd/launch.h"

#include <algorithm>

#include "plugin/host/spool.h"
#include "plugin/stepd/gres_flag.h"
#include "system/device_tree.h"
#include "system/hwloc.h"

namespace pinfold {
namespace {

// Slurm's devices in Slurm's order, each under the numbers that its file has now.
std::vector<GresDevice> current_devices(const pinfold_host& host, const Survey& survey,
                                        std::vector<DeviceId>& known_ids) {
  std::vector<GresDevice> devices;
  for (const pinfold_device& each : host_devices(host, PINFOLD_NODE)) {
    const auto surveyed = std::ranges::find(survey.devices, each.path, &GresDevice::path);
    GresDevice& device = devices.emplace_back(surveyed == survey.devices.end() ? GresDevice{} : *surveyed);
    const DeviceId known = known_ids.emplace_back(DeviceId{each.block, each.major, each.minor});
    device.path = each.path;
    const DeviceId now = device_id(device.path).value_or(known);
    if (now != known) {
      log(host, PINFOLD_WARNING,
          message(
              "device file {} has new numbers, {} in place of {}, and is fenced under them: restart slurmd",
              device.path, now.text(), known.text()));
    }
    if (now != device.id) device.location = DeviceTree().locate(device.path, now);
    device.id = now;
  }
  return devices;
}

Request request_of(const pinfold_step& step, const Survey& survey) {
  return {.kind = step.kind,
          .job_cores = CoreSet::parse(or_empty(step.job_cores)),
          .step_cores = CoreSet::parse(or_empty(step.step_cores)),
          .slurmctld_cores = step.slurmctld_cores != 0 ? step.slurmctld_cores : survey.slurmctld_cores,
          .own_core_spec = step.own_core_spec,
          .tasks = std::max(1U, step.tasks),
          .cpus_per_task = std::max(1U, step.cpus_per_task),
          .masks = parse_masks(step.cpu_bind_kind, or_empty(step.cpu_bind)),
          .masks_are_users = or_empty(step.asked_cpu_bind).find("_cpu") != std::string_view::npos};
}

}  // namespace

Launch::Launch(const pinfold_host& host, const pinfold_node& node, const pinfold_step& step)
    : config(node_config(node)),
      survey(load_survey(host, node)),
      machine(std::move(survey.topology), config.geometry, config.numbering),
      devices(current_devices(host, survey, known_ids)),
      locality(machine, devices),
      job_grants(grants_of(host, PINFOLD_JOB)),
      step_grants(step.kind == PINFOLD_TASKS ? limited_to(job_grants, grants_of(host, PINFOLD_STEP))
                                             : job_grants),
      request(request_of(step, survey)) {
  if (!config.has_affinity_plugin) request.masks.clear();
  const CpuSet online = online_cpus();
  if (const CpuSet added = online - machine.topology().online; !added.empty()) {
    log(host, PINFOLD_WARNING,
        message("CPUs {} came online after slurmd started, and no job gets them until it is restarted",
                added.list()));
  }
  cpus = plan_cpus(machine, config, request, online, slurm_table(node));
  if (step.asked_cpu_bind != nullptr && !config.has_affinity_plugin &&
      or_empty(step.asked_cpu_bind) != "none") {
    cpus.warnings.push_back(
        message("--cpu-bind={} has no effect, as TaskPlugin lacks task/affinity", step.asked_cpu_bind));
  }
  if (step.kind != PINFOLD_EXTERN) bind(host, node, step);
}

Grants Launch::task_grants(const pinfold_host& host, unsigned task) const {
  return limited_to(step_grants, grants_of(host, PINFOLD_TASK, task));
}

std::optional<std::vector<CpuSet>> Launch::pairing(const pinfold_host& host, const pinfold_step& step) const {
  if (!may_pair(config, step) || locality.all_near(step_grants, cpus.step)) return std::nullopt;
  std::vector<Reach> reaches;
  reaches.reserve(request.tasks);
  for (unsigned task = 0; task < request.tasks; ++task) {
    if (step.device_bind != nullptr && !cpus.masks.empty()) {
      host.choose_devices_from(task, cpus.masks[task % cpus.masks.size()].mask().c_str());
    }
    reaches.push_back(locality.reach(step.device_bind == nullptr ? step_grants : task_grants(host, task)));
  }
  return pair_tasks(machine, request, cpus, reaches);
}

// The controller is asked only where its answer would change something.
void Launch::bind(const pinfold_host& host, const pinfold_node& node, const pinfold_step& step) {
  const auto misbinding = find_misbinding(machine, devices, step_grants, request.step_cores);
  auto paired = pairing(host, step);
  if (!misbinding && !paired) return;

  const pinfold_gres_flag flag = remembered_gres_flag(spool_path(node, "jobs"), step.job_id, host.gres_flag);
  if (misbinding) {
    const bool whole_node =
        (machine.all_cores() - config.reservation.cores(machine)).within(request.job_cores);
    const auto warning = judge_misbinding(*misbinding, flag, config, step.options, whole_node);
    (warning ? cpus.warnings : cpus.notes).push_back(warning.value_or(*misbinding));
  }
  if (!paired || flag == PINFOLD_DISABLE_BINDING) return;
  if (flag == PINFOLD_NO_ANSWER) {
    cpus.notes.push_back(
        message("slurmctld did not give the job's --gres-flags in time, so tasks stay where Slurm put them"));
  } else {
    cpus.masks = std::move(*paired);
  }
}

}  // namespace pinfold
