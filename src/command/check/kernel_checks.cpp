// Compares cgroup.conf and the node line with the kernel's cgroups.
#include "command/check/context.h"

namespace pinfold {
namespace {

void check_cgroup_plugin(CheckContext& node) {
  const Keys& cgroup = node.configured.cgroup;
  const std::string written = cgroup.value("CgroupPlugin");
  if (!node.facts.cgroup_version || written == "disabled") return;
  const std::string needed = formatted("cgroup/v{}", *node.facts.cgroup_version);
  if (is_any(written, {"cgroup/v1", "cgroup/v2"}) && written != needed) {
    node.add_on_key(
        {Code::bad_value,
         message("CgroupPlugin={} does not fit this node's cgroup v{}, so slurmd or its jobs do not start",
                 written, *node.facts.cgroup_version),
         Setting{"CgroupPlugin", "autodetect"}},
        cgroup);
  }
  // Slurm builds cgroup/v2 only where it finds the headers of D-Bus and of the kernel's BPF.
  if (!lacks_plugin(node.facts, needed)) return;
  node.add(
      {Code::unknown_plugin,
       message("this Slurm lacks the plugin {}, which this node's cgroups need, so slurmd does not start",
               needed),
       message("build Slurm with that plugin")},
      cgroup.line("CgroupPlugin"));
}

void check_controllers(CheckContext& node) {
  const CgroupConfig& cgroup = node.config.cgroup;
  const auto require = [&](const char* controller, const char* key, bool needed) {
    if (!needed || std::ranges::count(*node.facts.cgroup_controllers, controller) > 0) return;
    node.add({Code::controller_missing,
              message("the {} cgroup controller does not reach Slurm's cgroups, so jobs run unfenced under "
                      "task/cgroup and are refused under pinfold",
                      controller),
              message("enable and delegate it (Delegate=yes in slurmd's unit), then restart slurmd")},
             node.configured.cgroup.line(key));
  };
  require("cpuset", "ConstrainCores", cgroup.constrain_cores);
  require("memory", cgroup.constrain_ram ? "ConstrainRAMSpace" : "ConstrainSwapSpace",
          node.config.limits_memory());
  require("devices", "ConstrainDevices", cgroup.constrain_devices);

  if (cgroup.constrain_swap && node.facts.accounts_swap == false) {
    node.add(
        {Code::swap_unaccounted,
         message(
             "ConstrainSwapSpace is on and the kernel does not account for swap, so slurmd does not start"),
         message("boot with swapaccount=1, or turn the key off")},
        node.configured.cgroup.line("ConstrainSwapSpace"));
  }
}

void check_withheld_cpus(CheckContext& node) {
  if (node.has_found(Code::cpus_offline)) return node.cannot_rule_out({Code::cpus_withheld});
  if (node.facts.cgroup_version == 1U) return;
  if (!node.facts.cgroup_cpus) return node.cannot_rule_out({Code::cpus_withheld});
  const Machine& machine = node.machine;
  const CoreSet reserved = node.config.reservation.cores(machine);
  const CoreSet withheld = machine.all_cores() - machine.cores_of(*node.facts.cgroup_cpus) - reserved;
  if (withheld.empty()) return;
  node.add_on_node_line(
      {Code::cpus_withheld,
       message("cgroup {} withholds kernel {}, so a job that is given only {} fails",
               node.facts.limiting_cgroup, numbered("CPU", machine.cpus_of(withheld)),
               numbered("core", withheld)),
       message("lift that limit, such as systemd's AllowedCPUs, or give the node CpuSpecList={}",
               machine.threads_of(withheld | reserved).list())});
}

}  // namespace

void check_kernel(CheckContext& node) {
  const Keys& cgroup = node.configured.cgroup;
  if (node.facts.cgroup_controllers) {
    check_cgroup_plugin(node);
    check_controllers(node);
    check_withheld_cpus(node);
    return;
  }
  node.skip("cgroups", {Code::controller_missing, Code::cpus_withheld});
  if (!node.facts.topology_only && cgroup.has("CgroupMountpoint") && !cgroup.is_on("CgroupAutomount")) {
    node.add({Code::bad_value,
              message("CgroupMountpoint={} has no cgroups, so slurmd does not start",
                      cgroup.value("CgroupMountpoint")),
              message("name the directory where they are mounted, which is usually /sys/fs/cgroup")},
             cgroup.line("CgroupMountpoint"));
  }
}

}  // namespace pinfold
