#include "plugin/slurmd/daemon.h"

#include <algorithm>

#include "plugin/host/host.h"
#include "rules/rules.h"
#include "spool/step_records.h"
#include "system/device_tree.h"

namespace pinfold {
namespace {

// Changes whenever the lines that Daemon::report logs would change.
std::string fingerprint(const pinfold_node& node, const SlurmGres& gres) {
  const CgroupConfig& cgroup = node.cgroup;
  std::string text =
      formatted("{} {} {} {} ", node.sockets, node.cores_per_socket, node.threads_per_core, node.cpus);
  text += formatted("{} {} {} {} ", node.reserved_core_count, or_empty(node.reserved_threads),
                    node.schedules_sockets, node.enforces_binding_by_default);
  text += formatted("{} {} {} {} ", cgroup.constrain_cores, cgroup.constrain_devices, cgroup.constrain_ram,
                    cgroup.constrain_swap);
  for (const GresRecord& record : gres.records) text += record.cores.mask();
  for (const GresDevice& device : gres.devices) text += device.path + device.id.text();
  return text;
}

}  // namespace

void Daemon::start(const pinfold_node& node) {
  if (node.cgroup.constrain_swap && !host_.can_limit_swap()) {
    throw Error(
        "ConstrainSwapSpace is on, but the kernel does not account for swap: boot with swapaccount=1, "
        "or turn it off");
  }
  forget_job_memos(spool_of(node));
  const std::lock_guard lock(mutex_);
  key_.clear();  // the hardware is read anew
  survey_if_changed(node);
  leave_files(node, node.sockets * node.cores_per_socket);
  renew_core_policy(node);
}

void Daemon::before_launch(const pinfold_node& node, unsigned slurmctld_cores) {
  const std::lock_guard lock(mutex_);
  const bool changed = node.release.reconfigures_in_place && survey_if_changed(node);
  leave_files(node, slurmctld_cores);
  if (changed || !cores_) renew_core_policy(node);
  if (cores_) cores_->repair();
}

void Daemon::take_settings(const pinfold_node& node) {
  const std::lock_guard lock(mutex_);
  leave_files(node, survey_.slurmctld_cores);
  if (node.settings.core_choice != PINFOLD_CORES_OFF) renew_core_policy(node);
}

// If this fails, steps still keep apart by their records. They only have to deal their masks again.
void Daemon::renew_core_policy(const pinfold_node& node) {
  or_log(host_, PINFOLD_WARNING, [&] { cores_.emplace(host_, node, survey_); });
}

bool Daemon::maps_cores() {
  const std::lock_guard lock(mutex_);
  return cores_ && cores_->are_mapped();
}

CorePairs Daemon::look_up(std::uint32_t job_id, const CoreSet& cores) {
  const std::lock_guard lock(mutex_);
  return cores_ ? cores_->look_up(job_id, cores) : identity_pairs(cores);
}

bool Daemon::survey_if_changed(const pinfold_node& node) {
  const std::string key = survey_key(node) + formatted("{} {} ", node.l3_as_socket, node.numa_as_socket);
  if (key != key_) topology_ = survey_topology(node);
  key_ = key;
  SlurmGres gres = list_slurm_gres(host_, node);
  std::string now = key + fingerprint(node, gres);
  if (now == fingerprint_) return false;
  report_gres(gres);
  const bool has_device_files = !gres.devices.empty() || gres.missing > 0U;
  survey_ = make_survey(node, topology_, std::move(gres));
  encoded_survey_.clear();
  fingerprint_ = std::move(now);
  report(node, has_device_files);
  return true;
}

void Daemon::leave_files(const pinfold_node& node, unsigned slurmctld_cores) {
  if (encoded_survey_.empty() || slurmctld_cores != survey_.slurmctld_cores) {
    survey_.slurmctld_cores = slurmctld_cores;
    encoded_survey_ = encode(survey_, survey_key(node));
  }
  // Without the survey each step makes its own, so this failure need not stop anything.
  or_log(host_, PINFOLD_WARNING, [&] {
    keep_survey(spool_of(node), encoded_survey_);
    state_.keep(spool_of(node),
                {PINFOLD_VERSION, node_config(node).fences(), survey_.devices, settings_text(node.settings)});
  });
}

void Daemon::report_gres(const SlurmGres& gres) const {
  if (gres.missing > 0U) {
    log(host_, PINFOLD_WARNING,
        message("gres.conf has {} File= that is not a device, so nothing fences the device that was meant. "
                "slurmd's error above has the path",
                *gres.missing));
  }
  // Without records there is no telling whether gres.conf has a Cores=.
  const auto has_cores = [](const GresRecord& record) { return !record.cores.empty(); };
  const bool may_have_cores = gres.records.empty() || std::ranges::any_of(gres.records, has_cores);
  if (!gres.missing && may_have_cores) {
    log(host_, PINFOLD_WARNING,
        message(
            "Slurm's GRES records do not line up with its device files, so pinfold ignores Cores= and goes "
            "by the PCI bus alone. The devices are still fenced"));
  }
}

void Daemon::report(const pinfold_node& node, bool has_device_files) {
  const NodeConfig config = node_config(node);
  const Machine machine(survey_.topology, config.geometry, config.numbering);
  log_each(host_, PINFOLD_INFO, describe_node(machine, config, survey_.devices));
  if (!machine.agrees_with(slurmd_table(node), machine.all_cores())) {
    log(host_, PINFOLD_INFO,
        message("slurmd's own CPU map does not fit this machine, so jobs get their CPUs from pinfold's"));
  }
  for (const Finding& finding :
       check_at_start(machine, config, survey_.devices, DeviceTree().gpus(), has_device_files)) {
    log(host_, PINFOLD_WARNING, formatted("{}. Fix: {}", finding.text, finding.remedy.text()));
  }
  report_freed_cores(config, machine);
}

void Daemon::report_freed_cores(const NodeConfig& config, const Machine& machine) {
  const CoreSet reserved = config.reservation.cores(machine);
  const CoreSet freed = reserved_ - reserved;
  reserved_ = reserved;
  if (freed.empty() || !config.release.slurmctld_keeps_reservation) return;
  log(host_, PINFOLD_WARNING,
      message("{} no longer reserved, but this release of Slurm keeps the old reservation: restart slurmd "
              "and then slurmctld",
              numbered_is("core", freed)));
}

}  // namespace pinfold
