// The subcommands. Each prints its result and returns the exit status, or throws Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command/subject/subject.h"
#include "command/verbs/output.h"

namespace pinfold {

struct MapQuery {
  std::optional<std::string> cores;
  std::optional<std::string> cpus;
  bool gres = false;
};

struct CheckOptions {
  bool drain = false;
  bool node_faults = false;
  bool resume = false;
  std::vector<std::string> ignore;  // each a code, or several with commas
  std::string ignore_file;
};

// A step, as srun's options would describe it.
struct PlanOptions {
  unsigned tasks = 0;  // 0 for one to each GPU
  unsigned cpus_per_task = 0;
  unsigned threads_per_core = 0;
  std::optional<std::string> cores;
  std::string words = "all";
  bool mask = false;
};

struct Arguments {
  Sources sources;
  bool json = false;
  MapQuery query;
  CheckOptions check;
  PlanOptions plan;
  std::string code;
  std::string job;
  std::string directory;
};

ExitStatus run_map(const Arguments& arguments);
ExitStatus run_plan(const Arguments& arguments);
ExitStatus run_check(const Arguments& arguments);
ExitStatus run_explain(const Arguments& arguments);
ExitStatus run_audit(const Arguments& arguments);
ExitStatus run_capture(const Arguments& arguments);

}  // namespace pinfold
