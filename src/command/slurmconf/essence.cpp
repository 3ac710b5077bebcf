#include "command/slurmconf/essence.h"

#include <functional>

#include "command/slurmconf/cluster.h"

namespace pinfold {

std::string essence_of(const NodeLine& line) {
  std::string text;
  for (const char* key : {"Boards", "CPUs", "CoreSpecCount", "CoresPerSocket", "CpuSpecList", "Gres",
                          "MemSpecLimit", "Parameters", "Procs", "RealMemory", "RestrictedCoresPerGPU",
                          "Sockets", "SocketsPerBoard", "ThreadsPerCore", "TmpDisk"}) {
    text += line.find(key).value_or("") + "\n";
  }
  if (line.is_in_cloud()) text += "cloud";
  return text;
}

// Only the presence of NodeName= matters, since Slurm numbers the devices of lines without it first.
std::string essence_of_gres_line(const Line& line) {
  const char* scope = line.starts_with("NodeName") ? "some " : "all ";
  return scope + line.without("NodeName").text();
}

std::map<std::string, std::string> config_hashes(const ConfiguredNode& configured) {
  std::string slurm = essence_of(configured.node_line);
  for (const char* key :
       {"GresTypes", "PluginDir", "ProctrackType", "SelectType", "SelectTypeParameters",
        "SlurmctldParameters", "SlurmdParameters", "TaskPlugin", "TaskPluginParam", "TmpFS"}) {
    slurm += configured.slurm.value(key) + "\n";
  }
  if (configured.config.reservation.from_first) slurm += "spec_cores_first";
  std::string gres;
  for (const Line& line : configured.gres_conf) gres += essence_of_gres_line(line) + "\n";
  std::string cgroup;
  for (const Line& line : configured.cluster->cgroup_lines()) cgroup += line.text() + "\n";

  const auto hash = [](const std::string& text) { return std::to_string(std::hash<std::string>()(text)); };
  return {{"slurm.conf", hash(slurm)}, {"gres.conf", hash(gres)}, {"cgroup.conf", hash(cgroup)}};
}

}  // namespace pinfold
