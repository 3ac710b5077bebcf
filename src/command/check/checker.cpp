// Runs the core's rules, adds those that need the files themselves, and finds each finding's line.
#include "command/check/checker.h"

#include <algorithm>

#include "command/slurmconf/release.h"
#include "command/subject/gres_lines.h"

namespace pinfold {
namespace {

// Keeps the site's unit of allocation and its other parameters.
std::string with_memory(const std::string& parameters) {
  std::string unit = "CR_Core";
  std::string others;
  for (const std::string_view word : split(parameters, ",")) {
    const bool is_unit =
        same_word(word, "CR_CPU") || same_word(word, "CR_Core") || same_word(word, "CR_Socket");
    if (is_unit) unit = word;
    if (!is_unit) others += formatted(",{}", word);
  }
  return formatted("SelectTypeParameters={}_Memory{}", unit, others);
}

class Checker {
 public:
  explicit Checker(const Subject& subject)
      : subject_(subject),
        site_(subject.site.value()),
        facts_(subject.facts),
        machine_(subject.machine()),
        devices_(subject.devices(machine_)) {}

  CheckResult run() {
    const NodeConfig& config = site_.config;
    result_.node = site_.node;
    check_plugin();
    for (Finding& finding : check_fences(
             config, !devices_.empty() || (site_.autodetects && site_.gres_counts.contains("gpu")))) {
      if (finding.code == "memory-unscheduled") {
        finding.remedy = with_memory(site_.slurm.value("SelectTypeParameters"));
      }
      add(finding, line_of(finding));
    }
    check_controllers();
    add(check_geometry(machine_.topology(), subject_.hwloc.offline_cpus(), config.geometry, site_.overrides));
    add(check_reservation(machine_, config.reservation));
    if (facts_.slurmctld) {
      SlurmctldNode controller = *facts_.slurmctld;
      controller.reservation.from_first = config.reservation.from_first;
      add(check_slurmctld(machine_, config.geometry, config.reservation, controller));
    } else {
      result_.not_checked.emplace_back("slurmctld");
    }
    check_files();
    add(check_gres_cores(machine_, config.release, devices_));
    check_gpus();
    return std::move(result_);
  }

 private:
  using About = Finding::About;

  void add(const Findings& findings) {
    for (const Finding& finding : findings) add(finding, line_of(finding));
  }

  void add(Finding finding, const Line& line) {
    finding.file = line.file;
    finding.line = line.number;
    if (finding.remedy_is_setting() && finding.record) {
      const unsigned record = *finding.record;
      finding.corrected_lines = corrected_gres_line(machine_, site_.gres.at(record), record, devices_);
    } else if (finding.remedy_is_setting()) {
      finding.corrected_lines = {line.text(parse_settings(finding.remedy))};
    }
    result_.findings.push_back(std::move(finding));
  }

  const Line& line_of(const Finding& finding) const {
    if (finding.record) return site_.gres.at(*finding.record).line;
    const std::string key = finding.remedy.substr(0, finding.remedy.find('='));
    switch (finding.about) {
      case About::slurm_conf:
        return site_.slurm.line(key);
      case About::cgroup_conf:
        return site_.cgroup.line(key);
      case About::gres_conf:
        return site_.gres_end;
      case About::node_line:
      case About::running_job:
        break;
    }
    return site_.node_line;
  }

  void check_plugin() {
    const Line& line = site_.slurm.line("TaskPlugin");
    if (!site_.slurm.mentions("TaskPlugin", "cgroup")) {
      add({"task-plugin-missing", About::slurm_conf,
           message("TaskPlugin fences nothing, so every job can use all CPUs, memory and GPUs, whatever "
                   "cgroup.conf says"),
           "TaskPlugin=task/cgroup_pinfold,task/affinity"},
          line);
    }
    if (!site_.slurm.mentions("TaskPlugin", "cgroup_pinfold")) return;
    if (!facts_.slurm_plugin_version) {
      result_.not_checked.emplace_back("installed plugins");
    } else if (!facts_.pinfold_plugin_version) {
      add({"plugin-not-installed", About::slurm_conf,
           message("task_cgroup_pinfold.so is not in Slurm's plugin directory, so slurmd will not start"),
           message("install pinfold, built for Slurm {}", release_text(*facts_.slurm_plugin_version))},
          line);
    } else if (facts_.pinfold_plugin_version != facts_.slurm_plugin_version) {
      add({"plugin-for-other-slurm", About::slurm_conf,
           message("task_cgroup_pinfold.so was built for Slurm {}, so this slurmd will not start",
                   release_text(*facts_.pinfold_plugin_version)),
           message("install pinfold, built for Slurm {}", release_text(*facts_.slurm_plugin_version))},
          line);
    }
  }

  void check_controllers() {
    if (!facts_.cgroup_controllers) {
      result_.not_checked.emplace_back("cgroups");
      return;
    }
    const CgroupConfig& cgroup = site_.config.cgroup;
    for (const auto& [name, key, needed] :
         {std::tuple("cpuset", "ConstrainCores", cgroup.constrain_cores),
          std::tuple("memory", cgroup.constrain_ram ? "ConstrainRAMSpace" : "ConstrainSwapSpace",
                     site_.config.limits_memory()),
          std::tuple("devices", "ConstrainDevices", cgroup.constrain_devices)}) {
      if (!needed || std::ranges::count(*facts_.cgroup_controllers, name) > 0) continue;
      add({"controller-missing", About::cgroup_conf,
           message("the {} cgroup controller does not reach Slurm's cgroups, so jobs run unfenced under "
                   "task/cgroup and are refused under pinfold",
                   name),
           message("enable and delegate it (Delegate=yes in slurmd's unit), then restart slurmd")},
          site_.cgroup.line(key));
    }
  }

  void check_files() {
    if (facts_.topology_only) result_.not_checked.emplace_back("device files");
    for (const GresDevice& device : devices_) {
      const auto file = facts_.files.find(device.path);
      if (file == facts_.files.end()) continue;
      const auto report = [&](const char* code, std::string text, std::string remedy) {
        add(Findings{{code, About::gres_conf, std::move(text), std::move(remedy), device.record}});
      };
      if (!file->second.id) {
        report(
            "file-no-device",
            message("{} is missing or no device, so nothing fences the device that was meant", device.path),
            message("name the device's own file, as 'pinfold map --gres' shows"));
      } else if (device.name == "gpu" && device.location.pci.empty()) {
        report("file-no-gpu",
               message("{} belongs to no GPU, so the fence is around the wrong device", device.path),
               message("name the device's own file, as 'pinfold map --gres' shows"));
      } else if (file->second.remade) {
        report("file-remade",
               message("{} was made anew after slurmd started, so task/cgroup may fence it under old numbers "
                       "and leave it open",
                       device.path),
               message("restart slurmd"));
      }
    }
  }

  // Slurm ignores the files past the node line's count, and so fences none of them.
  void check_gpus() {
    if (site_.autodetects) {
      result_.not_checked.emplace_back("GPUs left to AutoDetect");
      return;
    }
    std::map<std::string, unsigned> listed;
    for (const GresLine& line : site_.gres) listed[line.name] += line.count();
    if (site_.gres_counts.contains("gpu")) listed.try_emplace("gpu", 0);
    for (const auto& [name, count] : listed) {
      const auto declared = site_.gres_counts.find(name);
      if (declared == site_.gres_counts.end() ? facts_.topology_only : declared->second == count) continue;
      add(Findings{{"gres-count", About::node_line,
                    message("the line has {} of GRES {} and gres.conf has files for {}, so the node drains "
                            "or devices go unfenced",
                            declared == site_.gres_counts.end() ? 0 : declared->second, name, count),
                    message("make Gres= and gres.conf agree, then restart slurmctld and slurmd")}});
    }
    if (!facts_.topology_only) {
      add(check_open_gpus(facts_.gpus, devices_));
    } else if (listed["gpu"] < facts_.gpus.size()) {
      add(Findings{{"gpu-unlisted", About::gres_conf,
                    message("the machine has {} GPUs and gres.conf lists {}, so every job can open the rest",
                            facts_.gpus.size(), listed["gpu"]),
                    message("list {} in gres.conf, as 'pinfold map --gres' shows", "them all")}});
    }
  }

  const Subject& subject_;
  const Site& site_;
  const Facts& facts_;
  const Machine machine_;
  const std::vector<GresDevice> devices_;
  CheckResult result_;
};

}  // namespace

CheckResult check(const Subject& subject) { return Checker(subject).run(); }

}  // namespace pinfold
