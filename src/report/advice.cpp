#include "report/advice.h"

namespace pinfold {
namespace {

// enforce-binding goes by Cores=, so it helps only where that names the GPU's own socket.
bool slurm_knows_socket(const Machine& machine, const GresDevice& device) {
  return !device.cores.empty() && machine.cpus_of(device.cores).within(socket_beside(machine, device));
}

bool is_remote(const Node& node, const Grants& gpus, const CpuSet& cpus) {
  return Locality(node.machine, node.devices).judge(gpus, cpus).value_or(Proximity{}).remote_gpus > 0;
}

}  // namespace

std::string advise_job(const Machine& machine, std::span<const GresDevice> devices, const Grants& gpus,
                       const CpuSet& job_cpus, unsigned task_cpus) {
  CpuSet sockets;
  bool lacks_a_socket = false;
  bool can_enforce = true;
  for (const Gres& gres : group_gres(devices)) {
    const CpuSet socket = socket_beside(machine, gres.device(devices));
    if (!gres.granted(gpus) || socket.empty()) continue;
    sockets |= socket;
    lacks_a_socket = lacks_a_socket || !socket.meets(job_cpus);
    can_enforce = can_enforce && slurm_knows_socket(machine, gres.device(devices));
  }
  if (!lacks_a_socket && task_cpus > sockets.size()) {
    return message("only {} CPUs are on the socket of the GPUs; use no more for a task", sockets.size());
  }
  if (sockets.within(job_cpus)) {
    return message(
        "the tasks do not all fit beside their GPUs; use --pinfold=cpu with another -n or a smaller -c");
  }
  const std::string cause = lacks_a_socket
                                ? message("Slurm gave the job no CPU on the socket of a GPU")
                                : message("Slurm gave the job too few CPUs on the socket of its GPUs");
  if (can_enforce) return message("{}; submit it with --gres-flags=enforce-binding", cause);
  return message(
      "{}; submit it with --exclusive, or ask your admin to run 'pinfold check', as Slurm does not know "
      "where the GPUs are",
      cause);
}

std::optional<std::string> remote_gpus_warning(const Node& node, const Grants& gpus, const CpuSet& cpus) {
  const auto proximity = Locality(node.machine, node.devices).judge(gpus, cpus);
  if (!proximity || proximity->remote_gpus == 0 || granted_gres(node.devices, gpus).empty())
    return std::nullopt;
  return message("{} of this job's {} GPU(s) are remote: {}", proximity->remote_gpus, proximity->gpus,
                 advise_job(node.machine, node.devices, gpus, cpus, cpus.size()));
}

std::string advise_task(const FencedStep& step, Reason reason, const TaskPlacement& task) {
  const Node& node = step.node;
  std::string for_job =
      advise_job(node.machine, node.devices, task.target_devices, step.fence.cpus.job, task.cpus.size());
  if (is_remote(node, task.target_devices, step.fence.cpus.job)) return for_job;
  if (is_remote(node, task.target_devices, step.fence.cpus.step)) {
    return message(
        "the step has none of the job's CPUs on the socket of a GPU; give srun more CPUs, or --whole");
  }
  switch (reason) {
    case Reason::chosen_by_user:
      return message("--cpu-bind, --mem-bind or --distribution chose the CPUs; leave that option out");
    case Reason::disabled_by_job:
      return message("the job has --gres-flags=disable-binding; submit it without");
    case Reason::no_answer:
      return message("slurmctld did not answer in time; add --pinfold=cpu");
    case Reason::disabled_by_site:
    case Reason::devices_follow_cpus:
    case Reason::immovable:
      return message("pinfold does not move the tasks of this step by default; add --pinfold=cpu");
    case Reason::paired:
    case Reason::no_better:
      if (task.target_devices != task.own_devices) {
        return message("the tasks share their GPUs, so none is moved by default; add --pinfold=cpu");
      }
      break;
    case Reason::laid_out:
    case Reason::not_srun:
    case Reason::failed:
      break;
  }
  return for_job;
}

void warn_of_other_sockets(const FencedStep& step, std::uint32_t job_id, Placement& placement) {
  const Machine& machine = step.node.machine;
  const StepAllocation& allocation = step.allocation();
  const CoreSet& abstract = allocation.abstract_job_cores;
  if (abstract.empty() || allocation.kind == PINFOLD_EXTERN) return;
  const CoreSet given_sockets = machine.whole_sockets(abstract);
  const CoreSet strays = allocation.job_cores - given_sockets;
  if (strays.empty()) return;

  CoreSet configured;
  CpuSet near;
  for (const Gres& gpu : granted_gres(step.node.devices, allocation.job_grants)) {
    configured |= gpu.device(step.node.devices).cores;
    near |= socket_beside(machine, gpu.device(step.node.devices));
  }
  if (machine.cpus_of(strays).within(near)) return;
  const bool breaks_binding = abstract.within(configured);
  const bool has_more_sockets = machine.whole_sockets(allocation.job_cores).size() > given_sockets.size();
  if (breaks_binding && step.request.gres_flag() == PINFOLD_ENFORCE_BINDING) {
    placement.warnings.push_back(
        message("--gres-flags=enforce-binding is not met: under choose-cores=node, cores {} are on "
                "another socket than the job's GPUs",
                strays.list()));
  } else if (breaks_binding || has_more_sockets) {
    placement.notes.push_back(message(
        "job {} has cores {} on a socket that slurmctld did not give it: use choose-cores=socket if jobs "
        "rely on --sockets-per-node",
        job_id, strays.list()));
  }
}

}  // namespace pinfold
