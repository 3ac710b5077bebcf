// Replays traces through the real chooser, and prints its figures beside slurmctld's.
#include <CLI/CLI.hpp>

#include "../unit/core_traces.h"
#include "base/files.h"

namespace pinfold {
namespace {

struct Options {
  std::vector<std::string> traces;
  std::vector<unsigned> shape;
  TraceMachine machine;
  unsigned drawn = 0;
  bool csv = false;
  bool misses = false;
};

TraceMachine machine_for(const Options& options, const std::string& name) {
  if (options.shape.empty()) return machine_of_trace(name);
  TraceMachine machine = options.machine;
  machine.cores = options.shape[0];
  machine.package_size = options.shape[1];
  machine.numa_size = options.shape[2];
  machine.cache_size = options.shape[3];
  return machine;
}

// Drawn traces follow each other on nodes of their own.
std::vector<TraceEvent> events_for(const Options& options, const std::string& path,
                                   const TraceMachine& machine) {
  if (options.drawn == 0) return parse_trace(read_file(path));
  std::vector<TraceEvent> events;
  for (unsigned seed = 1; seed <= options.drawn; ++seed) {
    for (TraceEvent& event : draw_trace(machine, seed, 600)) {
      event.job = formatted("{}.{}", seed, event.job);
      event.node = std::to_string(seed);
      events.push_back(std::move(event));
    }
  }
  return events;
}

void print_row(const Options& options, const std::vector<std::string>& cells) {
  if (options.csv) return print_to(stdout, "{}\n", join(cells, ","));
  print_to(stdout, "{:<27}{:<10}", cells[0], cells[1]);
  for (const std::string& cell : std::span(cells).subspan(2)) print_to(stdout, "{:>15}", cell);
  print_to(stdout, "\n");
}

void report(const Options& options, const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  const TraceMachine machine = machine_for(options, name);
  const std::vector<TraceEvent> events = events_for(options, path, machine);
  const std::map<TraceChooser, std::string> choosers{
      {TraceChooser::slurmctld, "slurmctld"}, {TraceChooser::socket, "socket"}, {TraceChooser::node, "node"}};
  for (const auto& [chooser, label] : choosers) {
    const TraceFigures figures = replay(machine, events, chooser);
    const auto percent = [&](unsigned count) { return formatted("{:.1f}", figures.percent(count)); };
    print_row(
        options,
        {name, label, std::to_string(figures.gpu_jobs), percent(figures.core_on_each_numa_node),
         percent(figures.all_on_numa_nodes), percent(figures.all_on_packages),
         formatted("{:.2f}", 1.0 * figures.caches / std::max(1U, figures.jobs)), percent(figures.farther)});
    if (!options.misses || chooser == TraceChooser::slurmctld) continue;
    for (const std::string& miss : figures.misses) print_to(stdout, "  {}\n", miss);
  }
}

}  // namespace
}  // namespace pinfold

int main(int count, char** arguments) try {
  pinfold::Options options;
  CLI::App app(
      "Replays traces of `TIME start JOB node=NAME cores=LIST gpus=LIST` and `TIME end JOB`. It prints the "
      "percentages of GPU jobs with a core on each GPU's NUMA node, with all cores on those nodes, and with "
      "all "
      "on the GPUs' sockets; the L3 caches a job; and the percentage that is worse off than under "
      "slurmctld.");
  app.add_option(
         "traces", options.traces,
         "Files named MACHINE[.no-cores|.numa-as-socket]..., where MACHINE is xeon, dgx-a100, epyc, ex235a, "
         "genoa or grace")
      ->required();
  auto* shape = app.add_option("--shape", options.shape,
                               "Another machine: its cores, and those of a socket, a NUMA node and an L3")
                    ->expected(4)
                    ->delimiter(',')
                    ->allow_extra_args(false)
                    ->check(CLI::PositiveNumber);
  auto* gpus = app.add_option("--gpus", options.machine.gpu_numa_nodes, "The NUMA node of each of its GPUs")
                   ->delimiter(',')
                   ->allow_extra_args(false)
                   ->needs(shape);
  shape->needs(gpus);
  app.add_flag("--numa-as-socket", options.machine.numa_as_socket, "It has numa_node_as_socket")
      ->needs(shape);
  app.add_flag("!--no-cores", options.machine.has_cores_in_gres_conf, "Its gres.conf has no Cores=")
      ->needs(shape);
  app.add_option("--draw", options.drawn,
                 "Read no files, but draw this many traces for each name from a model of slurmctld");
  auto* csv = app.add_flag("--csv", options.csv, "Print comma-separated values");
  app.add_flag("--misses", options.misses, "List each job without a core on a GPU's NUMA node")
      ->excludes(csv);
  CLI11_PARSE(app, count, arguments);

  print_row(options, {"trace", "chooser", "gpu_jobs", "core_on_numa", "all_on_numa", "all_on_socket",
                      "caches_a_job", "farther"});
  for (const std::string& path : options.traces) report(options, path);
  return 0;
} catch (const std::exception& error) {
  pinfold::print_to(stderr, "{}\n", error.what());
  return 1;
}
