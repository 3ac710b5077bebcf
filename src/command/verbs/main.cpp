#include <CLI/CLI.hpp>

#include "command/slurmconf/release.h"
#include "command/verbs/verbs.h"

namespace {

using namespace pinfold;

CLI::App* add_command(CLI::App& app, Arguments& arguments, const char* name, const char* summary,
                      const char* examples) {
  CLI::App* command = app.add_subcommand(name, summary);
  command
      ->add_option("--conf", arguments.sources.conf, "slurm.conf, with gres.conf and cgroup.conf beside it")
      ->type_name("FILE");
  command->add_option("--node", arguments.sources.node, "The node's name in slurm.conf (default: this host)")
      ->type_name("NAME");
  command->add_flag("--json", arguments.json, "Print JSON");
  command->footer(std::string("Examples:\n") + examples);
  return command;
}

void add_other_machines(CLI::App* command, Sources& sources) {
  const CLI::Validator given([](const std::string& value) { return value.empty() ? "is empty" : ""; }, "");
  auto* topology = command
                       ->add_option("--topology", sources.topology,
                                    "An hwloc XML file or synthetic description, in place of this machine")
                       ->type_name("SOURCE")
                       ->check(given);
  command->add_option("--from", sources.capture, "A capture, in place of this machine and its config")
      ->type_name("DIR")
      ->check(given)
      ->excludes(topology);
  command->add_option("--release", sources.release, "Judge as this release of Slurm does, such as 24.11")
      ->type_name("X.Y");
}

void define(CLI::App& app, Arguments& arguments) {
  app.set_version_flag("--version", formatted("pinfold {}, built for Slurm {}", PINFOLD_VERSION,
                                              release_text(pinfold_built_for())));
  app.footer("Exit status: 0 clean, 1 findings, 2 could not run.");
  app.require_subcommand(1);

  CLI::App* map = add_command(app, arguments, "map", "Draw the node: abstract cores, kernel CPUs and devices",
                              "  pinfold map\n  pinfold map --cores 47\n  pinfold map --gres\n  pinfold map "
                              "--topology 'package:2 core:8 pu:2'");
  auto* cores =
      map->add_option("--cores", arguments.query.cores, "Print just the kernel CPUs of these abstract cores")
          ->type_name("LIST");
  auto* cpus =
      map->add_option("--cpus", arguments.query.cpus, "Print just the abstract cores of these kernel CPUs")
          ->type_name("LIST")
          ->excludes(cores);
  map->add_flag("--gres", arguments.query.gres, "Print right gres.conf lines")
      ->excludes(cores)
      ->excludes(cpus);
  add_other_machines(map, arguments.sources);

  CLI::App* check = add_command(app, arguments, "check",
                                "Hold the config against the hardware, the kernel and the controller",
                                "  pinfold check\n  pinfold check --drain\n  pinfold check --conf "
                                "new/slurm.conf --node gpu07 --topology gpu07.xml");
  add_other_machines(check, arguments.sources);
  check->add_flag("--drain", arguments.drain, "Drain the node on any finding, unless it is drained or down")
      ->excludes("--topology")
      ->excludes("--from");

  add_command(app, arguments, "audit", "Show what Slurm allocated beside what the kernel enforces",
              "  pinfold audit\n  pinfold audit 4711 --json")
      ->add_option("JOB", arguments.job, "Only this job");

  CLI::App* capture =
      add_command(app, arguments, "capture", "Save the node, for map and check to replay anywhere",
                  "  pinfold capture gpu07\n  pinfold check --from gpu07");
  capture->add_option("DIR", arguments.directory, "A new or empty directory")->required();
  add_other_machines(capture, arguments.sources);
}

ExitStatus run(const std::string& command, const Arguments& arguments) {
  if (command == "map") return run_map(arguments);
  if (command == "check") return run_check(arguments);
  if (command == "capture") return run_capture(arguments);
  return run_audit(arguments);
}

int parse_and_run(int count, char** words, Arguments& arguments) {
  CLI::App app("Which CPUs, memory and devices Slurm's jobs get on this node, and whether they should.",
               "pinfold");
  define(app, arguments);
  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kClean : kCouldNotRun;
  }
  const int status = run(app.get_subcommands().front()->get_name(), arguments);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw Error("cannot write {}: {}", "the output", errno_text(errno));
  return status;
}

}  // namespace

int main(int count, char** words) try {
  Arguments arguments;
  try {
    return parse_and_run(count, words, arguments);
  } catch (const std::exception& error) {
    print_to(stderr, "pinfold: {}\n", printable(error.what()));
    if (arguments.json) print_to(stdout, "{}", json_text({{"error", error.what()}}));
    return kCouldNotRun;
  }
} catch (...) {
  return kCouldNotRun;
}
