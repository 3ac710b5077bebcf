// pinfold run: places this process if it is a worker, follows the workers that it may start, and becomes its
// command.
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "command/run/worker_plan.h"
#include "command/verbs/verbs.h"
#include "follow/follower.h"
#include "report/binding.h"
#include "system/affinity.h"
#include "system/memory_policy.h"

namespace pinfold {
namespace {

// The exit statuses that a shell uses.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

// pinfold keeps a record of the variables that it has set. Those that it set for the launcher's task stay in
// it, unless they are replaced.
void set_variables(const ProcessEnvironment& environment, std::vector<Variable> variables) {
  if (variables.empty()) return;
  for (const Variable& inherited : inherited_variables(environment.look_up())) {
    if (find_variable(variables, inherited.name) == nullptr) variables.push_back(inherited);
  }
  variables.push_back(record_of(variables));
  for (const Variable& variable : variables) setenv(variable.name.c_str(), variable.value.c_str(), 1);
}

void apply(const WorkerPlan& plan, const ProcessEnvironment& environment, bool shows_warnings) {
  if (shows_warnings) std::ranges::for_each(plan.warnings, print_warning);
  set_own_affinity(to_kernel_mask(plan.task.cpus));
  set_variables(environment, plan.task.variables);
  try {
    if (plan.task.memory_node) prefer_memory_node(*plan.task.memory_node);
  } catch (const Error& error) {
    if (shows_warnings) print_warning(error.what());
  }
}

void place_this_process(const std::optional<Worker>& worker, const std::string& pinfold_options,
                        const RunOptions& options) {
  const ProcessEnvironment environment = own_environment();
  const Resources resources = own_resources(environment);
  PlacementRequest request = own_request(environment, resources.node, pinfold_options);
  request.starts_workers = names_a_launcher(options.command);
  if (memory_is_bound()) request.asked_mem_bind = "inherited";
  const Launcher launcher = find_launcher(worker);
  WorkerPlan plan = plan_worker(worker, launcher, environment, resources, request);
  if (!worker && !plan.is_one_of_many && launcher.environment && !request.starts_workers) {
    plan.warnings.push_back(
        message("no launcher has given the command a rank or GPUs of its own, so it keeps its CPUs"));
  }
  apply(plan, environment, !worker || worker->rank == 0);

  if (options.show_binding) {
    const std::string who = worker ? formatted("worker {}", worker->rank) : formatted("process {}", getpid());
    const std::string line = worker_line(resources.node, who, plan.task.cpus, plan.task.target_devices);
    print_notice(formatted("{}; memory {}", line, describe_memory_policy()));
  }
  if (!plan.gpus_of_workers) return;
  FollowedTask task{resources.node, plan.task.cpus, resources.devices, *plan.gpus_of_workers, worker, {}};
  if (options.show_binding) task.line_prefix = "pinfold: ";
  start_follower(task);
}

void place_if_possible(const std::string& pinfold_options, const RunOptions& options) {
  std::optional<Worker> worker;
  try {
    const ProcessEnvironment environment = own_environment();
    worker = find_worker(environment.look_up());
    // Every process of a batch script inherits rank 0 of 1, so that marks no worker.
    if (worker == Worker{LauncherKind::srun, 0, 1}) worker.reset();
    if (const auto threads = worker ? divide_threads(*worker, environment) : std::nullopt)
      set_variables(environment, {*threads});
    place_this_process(worker, pinfold_options, options);
  } catch (const std::exception& cause) {
    if (!worker || worker->rank == 0)
      print_warning(message("the command runs without placement: {}", cause.what()));
  }
}

}  // namespace

ExitStatus run_worker(const Arguments& arguments) {
  char** command = arguments.run.command;
  if (*command != nullptr && std::string_view(*command) == "--") ++command;
  if (*command == nullptr) throw Error("run needs a command. See 'pinfold run --help'");
  const std::string pinfold_options = options_for_worker(arguments.run.pinfold_options);
  if (pinfold_read_options(pinfold_options.c_str(), 0).set != 0)
    place_if_possible(pinfold_options, arguments.run);

  execvp(*command, command);
  const int cause = errno;
  print_notice(message("cannot run '{}': {}", *command, errno_text(cause)));
  std::exit(cause == ENOENT ? kNotFound : kCannotExecute);
}

}  // namespace pinfold
