// What the user has asked of a step's placement. The site's settings are the Node's.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/gres.h"
#include "model/topology.h"
#include "pinfold/abi.h"
#include "place/variables.h"

namespace pinfold {

// Gives the job's --gres-flags. That can take a request to slurmctld, so it is called only where they matter.
using AskGresFlag = std::function<pinfold_gres_flag()>;

struct PlacementRequest {
  bool gave_cpus_per_task = false;
  unsigned threads_per_core = 0;  // the most to use of each; 0 for all
  unsigned reserved_threads = 0;  // --thread-spec

  // What task/affinity is going to do. Without that plugin, the tasks are unbound.
  pinfold_cpu_bind cpu_bind_kind = PINFOLD_UNBOUND;
  std::string asked_cpu_bind;    // the kind of --cpu-bind, unless it is only inherited from an outer step
  bool asked_placement = false;  // a --mem-bind that names NUMA nodes, or a second level of --distribution
  std::string asked_mem_bind;    // the kind of --mem-bind, if any

  // Under allow-task-sharing, the devices in each task's variables, or empty Grants where those are unknown.
  std::vector<Grants> named_devices;
  AskGresFlag gres_flag = [] { return PINFOLD_NO_FLAG; };

  // The options of --pinfold, and what they need of the environment.
  std::optional<std::string> asked_options;  // as the user typed them
  std::vector<Variable> gpu_variables;       // as Slurm has set them for the step
  std::vector<Variable> user_variables;      // from users_variables
  bool starts_workers = false;               // the program is torchrun or the like
  std::optional<std::vector<Nic>> nics;      // as they are now, in place of the topology's

  // The user's options together with the site's default. The caller must look for a bad one.
  pinfold_options options(const pinfold_settings& settings) const {
    if (!asked_options) return {settings.default_options, 0, nullptr, 0};
    return pinfold_read_options(asked_options->c_str(), settings.default_options);
  }

  // srun itself adds --cpu-bind=threads to --hint=nomultithread and --threads-per-core.
  bool user_binds() const {
    const bool is_implied = threads_per_core != 0 && asked_cpu_bind == "threads";
    return asked_placement || (!asked_cpu_bind.empty() && !is_implied);
  }

  // Whether --cpu-bind says where tasks run. Its other kinds, and --hint, only say how wide a task is.
  bool user_chose_cpus() const {
    const auto has = [&](const char* kind) { return asked_cpu_bind.find(kind) != std::string::npos; };
    return has("map") || has("mask") || has("rank") || has("none");
  }
};

}  // namespace pinfold
