// The command line: its subcommands and options, and how an error ends the program.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <span>

#include "command/slurmconf/release.h"
#include "command/verbs/verbs.h"

namespace {

using namespace pinfold;

// CLI11 2.6 breaks an example that is over 80 columns.
using Examples = std::initializer_list<const char*>;

CLI::App* add_command_without_json(CLI::App& app, const char* name, const char* summary, Examples examples) {
  CLI::App* command = app.add_subcommand(name, summary);
  command->footer("Examples:\n  " + join(examples, "\n  "));
  return command;
}

CLI::App* add_command(CLI::App& app, Arguments& arguments, const char* name, const char* summary,
                      Examples examples) {
  CLI::App* command = add_command_without_json(app, name, summary, examples);
  command->add_flag("--json", arguments.json, "Print JSON");
  return command;
}

CLI::Validator not_empty() {
  return {[](const std::string& value) { return value.empty() ? "is empty" : ""; }, ""};
}

// CLI11 would read 010 as octal.
CLI::Validator decimal() {
  const auto drop_zeros = [](std::string& value) {
    const auto parsed = to_number<unsigned>(value);
    if (!parsed) return formatted("'{}' is not a number", value);
    value = std::to_string(*parsed);
    return std::string();
  };
  return {drop_zeros, ""};
}

void add_count_option(CLI::App* command, const char* names, unsigned& count, const char* description) {
  command->add_option(names, count, description)
      ->type_name("N")
      ->transform(decimal())
      ->check(CLI::Range(1U, kLargestId));
}

void add_node_option(CLI::App* command, Sources& sources) {
  command->add_option("--node", sources.node, "The node's name in slurm.conf (default: this host)")
      ->type_name("NAME");
}

void add_config_options(CLI::App* command, Sources& sources) {
  command->add_option("--conf", sources.conf, "slurm.conf, with gres.conf and cgroup.conf beside it")
      ->type_name("FILE");
  add_node_option(command, sources);
}

void add_other_machines(CLI::App* command, Sources& sources) {
  CLI::Option* topology = command->add_option(
      "--topology", sources.topology, "An hwloc XML file or synthetic description, in place of this machine");
  topology->type_name("SOURCE")->check(not_empty());
  command->add_option("--from", sources.capture, "A capture, in place of this machine and its config")
      ->type_name("DIR")
      ->check(not_empty())
      ->excludes(topology);
  command->add_option("--release", sources.release, "Follow the rules of this Slurm release, such as 24.11")
      ->type_name("X.Y");
}

// `capture` lacks --include-root, since replaying the capture would then need that option too.
void add_source_options(CLI::App* command, Sources& sources) {
  add_config_options(command, sources);
  add_other_machines(command, sources);
  command
      ->add_option("--include-root", sources.include_roots,
                   "Read an Include below DIR from PLACE (default: beside slurm.conf)")
      ->type_name("DIR[=PLACE]");
}

void define_map(CLI::App& app, Arguments& arguments) {
  CLI::App* map = add_command(app, arguments, "map", "Draw the node: abstract cores, kernel CPUs and devices",
                              {"pinfold map", "pinfold map --cores 47", "pinfold map --gres",
                               "pinfold map --topology 'package:2 core:8 pu:2'"});
  MapQuery& query = arguments.query;
  CLI::Option* cores =
      map->add_option("--cores", query.cores, "Print only the kernel CPUs of these abstract cores");
  CLI::Option* cpus =
      map->add_option("--cpus", query.cpus, "Print only the abstract cores of these kernel CPUs");
  cores->type_name("LIST");
  cpus->type_name("LIST")->excludes(cores);
  map->add_flag("--gres", query.gres, "Print the node's gres.conf lines, corrected")
      ->excludes(cores)
      ->excludes(cpus);
  add_source_options(map, arguments.sources);
}

void define_plan(CLI::App& app, Arguments& arguments) {
  CLI::App* plan =
      add_command(app, arguments, "plan", "Show where srun --pinfold would put the tasks of a step",
                  {"pinfold plan", "pinfold plan -n 8 -c 7 --threads-per-core 1 --topology node.xml",
                   "salloc --exclusive srun -n 4 $(pinfold plan -n 4 --mask) ./program",
                   "vllm serve --numa-bind --numa-bind-nodes $(pinfold plan --here --numa-nodes)"});
  PlanOptions& options = arguments.plan;
  add_count_option(plan, "-n,--ntasks", options.tasks, "Tasks on the node (default: one for each GPU)");
  add_count_option(plan, "-c,--cpus-per-task", options.cpus_per_task,
                   "CPUs for each (default: an equal share)");
  add_count_option(plan, "--threads-per-core", options.threads_per_core,
                   "Use at most this many threads of each core");
  plan->add_option("--cores", options.cores, "The step's abstract cores (default: all that jobs can have)")
      ->type_name("LIST");
  plan->add_option("--pinfold", options.pinfold_options,
                   "What to set for each task, as for srun (default: all)")
      ->type_name("OPTION,...");
  plan->add_flag("--mask", options.mask, "Print only a --cpu-bind argument, for a site without the plugin");
  add_source_options(plan, arguments.sources);
  plan->add_flag("--here", options.here, "Plan for the CPUs and GPUs that the calling job has")
      ->excludes("--cores")
      ->excludes("--topology")
      ->excludes("--from");
  plan->add_flag("--numa-nodes", options.numa_nodes,
                 "Print only each task's NUMA node, for vLLM's --numa-bind-nodes")
      ->excludes("--mask");
}

void define_run(CLI::App& app, RunOptions& options) {
  CLI::App* run = add_command_without_json(
      app, "run", "Start a launcher, or one of its workers, so that each worker is beside its GPU",
      {"pinfold run torchrun --nproc-per-node 4 train.py",
       "torchrun --nproc-per-node 4 --no-python pinfold run python train.py",
       "mpirun --bind-to none pinfold run --pinfold=all -- ./solver"});
  run->add_option("--pinfold", options.pinfold_options,
                  "What to set for the worker, as for srun (default: cpu,mem)")
      ->type_name("OPTION,...");
  run->add_flag("--show-binding", options.show_binding, "Print what the worker gets");
}

// DeepSpeed puts --local_rank=N right after the program, and means it for the worker. It becomes the last
// argument, as `python --local_rank=0 train.py` would fail.
void pass_on_local_rank(std::span<char*> argv) {
  if (argv.size() < 3 || std::string_view(argv[2]) != "run") return;
  const std::string_view first = argv[1];
  if (first.starts_with("--local_rank=") || first.starts_with("--local-rank="))
    std::rotate(argv.begin() + 1, argv.begin() + 2, argv.end());
}

// All that follows the options of `run` is the worker's command, whatever it looks like. Returns where it
// starts.
std::size_t start_of_command(std::span<char*> argv) {
  if (argv.size() < 2 || std::string_view(argv[1]) != "run") return argv.size();
  std::size_t at = 2;
  while (at < argv.size() && argv[at][0] == '-' && std::string_view(argv[at]) != "--") {
    at += std::string_view(argv[at]) == "--pinfold" ? 2 : 1;
  }
  return std::min(at, argv.size());
}

void add_hardware_option(CLI::App* command, std::string& folder) {
  command->add_option("--hardware", folder, "A folder with a capture or a NODE.xml for each kind of node")
      ->type_name("DIR")
      ->check(not_empty())
      ->excludes("--topology")
      ->excludes("--from");
}

void add_fleet_options(CLI::App* check, Arguments& arguments) {
  check->get_option("--node")->description("The node, or a list such as gpu[01-40] (default: this host)");
  check->add_flag("--all", arguments.check.all, "Check every node of the config, with no cluster at hand")
      ->excludes("--node")
      ->excludes("--topology")
      ->excludes("--from");
  add_hardware_option(check, arguments.check.hardware);
}

void define_check(CLI::App& app, Arguments& arguments) {
  CLI::App* check =
      add_command(app, arguments, "check", "Compare the config with the hardware, the kernel and slurmctld",
                  {"pinfold check", "clush -ab pinfold check --brief",
                   "pinfold check --conf new/slurm.conf --node 'gpu[01-40]' --topology gpu07.xml",
                   "pinfold check --all --conf slurm.conf --hardware hw --include-root /etc/slurm"});
  CheckOptions& options = arguments.check;
  add_source_options(check, arguments.sources);
  check->add_option("--ignore", options.waivers.lists, "Leave out the findings of these codes")
      ->type_name("CODE");
  check
      ->add_option("--ignore-file", options.waivers.file,
                   "Codes to leave out (default: pinfold.ignore beside slurm.conf)")
      ->type_name("FILE");
  add_fleet_options(check, arguments);
  CLI::Option* brief =
      check->add_flag("--brief", options.brief, "Leave out what is specific to this node, for clush -b");
  CLI::Option* node_faults = check->add_flag("--node-faults,--drain", options.node_faults,
                                             "Drain the node for a fault of its own, not of the config");
  node_faults->excludes("--topology")->excludes("--from");
  brief->excludes(node_faults)->excludes("--json");
  check
      ->add_flag("--resume", options.resume,
                 "Resume a node that --node-faults drained, once its fault is gone")
      ->needs(node_faults);
  check
      ->add_flag("--no-drain", options.no_drain,
                 "Print such a fault without draining, and exit 1 only for one; for NHC")
      ->needs(node_faults)
      ->excludes("--resume");
}

void define_monitoring(CLI::App& app, Arguments& arguments) {
  CLI::App* status =
      add_command(app, arguments, "status", "Show what this node's slurmd has loaded and enforces",
                  {"pinfold status", "clush -ab pinfold status"});
  add_node_option(status, arguments.sources);

  CLI::App* metrics = add_command_without_json(
      app, "metrics", "Write this node's metrics, for node_exporter's textfile collector",
      {"pinfold metrics", "pinfold metrics /var/lib/prometheus/node-exporter/pinfold.prom"});
  metrics->add_option("FILE", arguments.output_file, "Replace this file atomically (default: print them)")
      ->check(not_empty());
  metrics->add_flag("--jobs", arguments.job_labels, "Label each GPU with its job and its user");
  add_node_option(metrics, arguments.sources);
}

void define_report(CLI::App& app, Arguments& arguments) {
  CLI::App* report =
      add_command(app, arguments, "report", "Show how past jobs went, and what choose-cores would gain",
                  {"pinfold report --since 7d", "pinfold report --job 4711",
                   "pinfold report --hardware hw /var/log/pinfold.log"});
  ReportOptions& options = arguments.report;
  report->add_option("FILE", options.files,
                     "Logs with step records, or - for the input (default: the journal)");
  report->add_option("--job", arguments.job, "Tell how this job went")->type_name("JOB")->check(not_empty());
  report->add_option("--user", options.user, "Only this user's jobs")->type_name("USER")->check(not_empty());
  report->add_option("--since", options.since, "Only jobs that ended after this: 2026-12-24, 7d or 12h")
      ->type_name("TIME")
      ->check(not_empty());
  add_source_options(report, arguments.sources);
  add_hardware_option(report, options.hardware);
}

void define(CLI::App& app, Arguments& arguments) {
  const auto print_version = [] {
    print_to(stdout, "pinfold {}, built for Slurm {}\n", PINFOLD_VERSION, release_text(pinfold_built_for()));
    throw CLI::Success();
  };
  app.add_flag_callback("--version", print_version, "Print the version");
  app.footer("Exit status: 0 no findings, 1 findings, 2 could not run.");
  // --version needs no subcommand, and CLI11 2.6 would ask for one before it looks at any flag.
  app.require_subcommand(0, 1);

  define_map(app, arguments);
  define_plan(app, arguments);
  define_run(app, arguments.run);
  define_check(app, arguments);
  define_monitoring(app, arguments);
  define_report(app, arguments);

  add_command(app, arguments, "explain", "Explain the cause, effect and fix of a finding's code",
              {"pinfold explain", "pinfold explain wrong-cores"})
      ->add_option("CODE", arguments.code, "Without one, list them all");

  CLI::App* audit =
      add_command(app, arguments, "audit", "Show what Slurm allocated beside what the kernel enforces",
                  {"pinfold audit", "pinfold audit 4711 --json"});
  audit->add_option("JOB", arguments.job, "Only this job");
  add_config_options(audit, arguments.sources);

  CLI::App* capture =
      add_command(app, arguments, "capture", "Save the node, for map and check to replay anywhere",
                  {"pinfold capture gpu07", "pinfold check --from gpu07"});
  capture->add_option("DIR", arguments.directory, "A new or empty directory")->required();
  add_config_options(capture, arguments.sources);
  add_other_machines(capture, arguments.sources);
}

ExitStatus run(const std::string& command, const Arguments& arguments) {
  if (command == "map") return run_map(arguments);
  if (command == "plan") return run_plan(arguments);
  if (command == "run") return run_worker(arguments);
  if (command == "check") return run_check(arguments);
  if (command == "status") return run_status(arguments);
  if (command == "metrics") return run_metrics(arguments);
  if (command == "explain") return run_explain(arguments);
  if (command == "report") return run_report(arguments);
  if (command == "capture") return run_capture(arguments);
  return run_audit(arguments);
}

ExitStatus parse_and_run(std::span<char*> argv) {
  Arguments arguments;
  CLI::App app("Show and check the CPUs, memory and devices that Slurm's jobs get on a node.", "pinfold");
  define(app, arguments);
  arguments.run.command = argv.data() + argv.size();
  try {
    app.parse(static_cast<int>(argv.size()), argv.data());
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) throw Error("{}. See 'pinfold --help'", error.what());
    app.exit(error);  // prints the help
    return kClean;
  }
  if (app.get_subcommands().empty()) throw Error("A subcommand is required. See 'pinfold --help'");
  const ExitStatus status = run(app.get_subcommands().front()->get_name(), arguments);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw Error("cannot write {}: {}", "the output", errno_text(errno));
  }
  return status;
}

// An error is printed as JSON even if the command line cannot be parsed.
bool asks_for_json(std::span<char*> argv) {
  return std::ranges::any_of(argv, [](std::string_view argument) { return argument == "--json"; });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::span whole_line(argv, static_cast<std::size_t>(argc));
  pass_on_local_rank(whole_line);
  const std::span<char*> own_part = whole_line.first(start_of_command(whole_line));
  try {
    return parse_and_run(own_part);
  } catch (const std::exception& error) {
    print_notice(error.what());
    if (asks_for_json(own_part)) print_json({{"error", error.what()}});
    return kCouldNotRun;
  }
} catch (...) {
  return kCouldNotRun;
}
