// pinfold inside slurmd: surveys the node, logs what it finds, and keeps the survey file whole.
#include <unistd.h>

#include <mutex>

#include "base/files.h"
#include "plugin/host/spool.h"
#include "rules/rules.h"
#include "system/device_tree.h"

namespace pinfold {
namespace {

// All that the report depends on. Slurm 22.05 reconfigures without telling its task plugins.
std::string fingerprint(const pinfold_node& node, const Inventory& inventory) {
  const CgroupConfig& cgroup = node.cgroup;
  std::string text =
      formatted("{} {} {} {} {} {} {}{}{}{}", node.sockets, node.cores_per_socket, node.threads_per_core,
                node.cpus, node.reserved_core_count, or_empty(node.reserved_threads), cgroup.constrain_cores,
                cgroup.constrain_devices, cgroup.constrain_ram, cgroup.constrain_swap);
  for (const GresDevice& device : inventory.devices) {
    text += device.path + device.id.text() + device.cores.mask();
  }
  return text;
}

class Daemon {
 public:
  explicit Daemon(const pinfold_host& host) : host_(host) {}

  const pinfold_host& host() const { return host_; }

  void refresh(const pinfold_node& node, unsigned slurmctld_cores) {
    const std::lock_guard lock(mutex_);
    Inventory inventory = take_inventory(host_, node);
    const std::string key = survey_key(node);
    const std::string now = key + fingerprint(node, inventory);
    const bool changed = now != fingerprint_;
    if (changed) {
      if (key != key_) survey_.topology = survey_topology(node);
      key_ = key;
      fingerprint_ = now;
      locate_devices(inventory.devices, inventory.records, DeviceTree());
      survey_.devices = std::move(inventory.devices);
      report(node, inventory.missing);
    }
    if (changed || slurmctld_cores != survey_.slurmctld_cores) {
      survey_.slurmctld_cores = slurmctld_cores;
      encoded_ = encode(survey_, key_);
    }
    // Without the file each step makes its own survey, so this failure need not stop anything.
    guarded([&] { keep_file(spool_path(node, "survey")); },
            [&](const std::exception& error) { log(host_, PINFOLD_WARNING, error.what()); });
  }

 private:
  void keep_file(const std::string& path) const {
    bool intact = false;
    guarded([&] { intact = read_file(path) == encoded_; });
    if (!intact) replace_file(path, encoded_);
  }

  void warn(const Findings& findings) const {
    for (const Finding& finding : findings) {
      log(host_, PINFOLD_WARNING, formatted("{}. Fix: {}", finding.text, finding.remedy));
    }
  }

  void report(const pinfold_node& node, unsigned missing_devices) {
    const NodeConfig config = node_config(node);
    const Machine machine(survey_.topology, config.geometry, config.numbering);
    for (const std::string& line : describe_node(machine, config, survey_.devices)) {
      log(host_, PINFOLD_INFO, line);
    }
    if (!machine.agrees_with(slurm_table(node), machine.all_cores())) {
      log(host_, PINFOLD_INFO,
          message("slurmd's own CPU map does not fit this machine, so jobs get their CPUs from pinfold's"));
    }
    if (missing_devices > 0) {
      log(host_, PINFOLD_WARNING,
          message("gres.conf has {} File= that is no device, so nothing fences the device that was meant. "
                  "slurmd's error above has the path",
                  missing_devices));
    }
    const bool has_device_files = !survey_.devices.empty() || missing_devices > 0;
    warn(check_at_start(machine, config, survey_.devices, DeviceTree().gpus(), has_device_files));

    const CoreSet reserved = config.reservation.cores(machine);
    if (const CoreSet freed = reserved_ - reserved;
        node.release.slurmctld_keeps_reservation && !freed.empty()) {
      log(host_, PINFOLD_WARNING,
          message("cores {} are no longer reserved, but this release of Slurm keeps them from jobs: restart "
                  "slurmd and then slurmctld",
                  freed.list()));
    }
    reserved_ = reserved;
  }

  const pinfold_host& host_;
  std::mutex mutex_;
  Survey survey_;
  std::string key_;
  std::string fingerprint_;
  std::string encoded_;
  CoreSet reserved_;
};

// Never destroyed: slurmd may exit while a thread is in a hook.
Daemon* the_daemon = nullptr;

}  // namespace
}  // namespace pinfold

using namespace pinfold;

bool pinfold_daemon_start(const pinfold_host* host, const pinfold_node* node) {
  return guarded(
      [&] {
        if (node->cgroup.constrain_swap && !host->can_limit_swap()) {
          throw Error(
              "ConstrainSwapSpace is on, but the kernel does not account for swap: boot with swapaccount=1, "
              "or turn it off");
        }
        if (the_daemon == nullptr) the_daemon = new Daemon(*host);
        // A new controller may use old job ids again.
        unlink(spool_path(*node, "jobs").c_str());
        the_daemon->refresh(*node, node->sockets * node->cores_per_socket);
      },
      [&](const std::exception& error) { log(*host, PINFOLD_ERROR, error.what()); });
}

void pinfold_daemon_launch(const pinfold_node* node, unsigned slurmctld_cores) {
  if (the_daemon == nullptr) return;
  guarded([&] { the_daemon->refresh(*node, slurmctld_cores); },
          [&](const std::exception& error) { log(the_daemon->host(), PINFOLD_ERROR, error.what()); });
}
