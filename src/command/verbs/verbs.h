// The subcommands. Each prints its result and returns the exit status, or throws Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command/check/waivers.h"
#include "command/target/target_node.h"
#include "command/verbs/output.h"

namespace pinfold {

struct MapQuery {
  std::optional<std::string> cores;
  std::optional<std::string> cpus;
  bool gres = false;
};

struct CheckOptions {
  bool node_faults = false;
  bool resume = false;
  bool no_drain = false;
  bool brief = false;
  bool all = false;
  std::string hardware;
  WaiverOptions waivers;
};

// A step, as srun's options would describe it.
struct PlanOptions {
  unsigned tasks = 0;  // 0 for one to each GPU
  unsigned cpus_per_task = 0;
  unsigned threads_per_core = 0;
  std::optional<std::string> cores;
  std::string pinfold_options = "all";
  bool here = false;
  bool mask = false;
  bool numa_nodes = false;
};

struct RunOptions {
  std::optional<std::string> pinfold_options;
  bool show_binding = false;
  char** command = nullptr;  // the rest of argv, after pinfold's own options
};

struct ReportOptions {
  std::vector<std::string> files;
  std::string user;
  std::string since;
  std::string hardware;
};

struct Arguments {
  Sources sources;
  bool json = false;
  MapQuery query;
  CheckOptions check;
  PlanOptions plan;
  RunOptions run;
  ReportOptions report;
  std::string code;
  std::string job;
  std::string directory;
  std::string output_file;
  bool job_labels = false;
};

ExitStatus run_map(const Arguments& arguments);
ExitStatus run_plan(const Arguments& arguments);
ExitStatus run_worker(const Arguments& arguments);  // returns only if the command cannot be started
ExitStatus run_check(const Arguments& arguments);
ExitStatus run_fleet_check(const Arguments& arguments);
ExitStatus run_status(const Arguments& arguments);
ExitStatus run_metrics(const Arguments& arguments);
ExitStatus run_explain(const Arguments& arguments);
ExitStatus run_audit(const Arguments& arguments);
ExitStatus run_report(const Arguments& arguments);
ExitStatus run_capture(const Arguments& arguments);

}  // namespace pinfold
