// pinfold run: places this process as one of a launcher's workers, and becomes the worker's command.
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "command/run/worker_plan.h"
#include "command/verbs/verbs.h"
#include "system/affinity.h"
#include "system/memory_policy.h"

namespace pinfold {
namespace {

// As a shell has them.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

void warn_worker(const std::string& text) { print_to(stderr, "pinfold: warning: {}\n", printable(text)); }

// Those that pinfold had set for the launcher's task stay on record, unless they are replaced.
void set_variables(const Environment& environment, std::vector<Variable> variables) {
  if (variables.empty()) return;
  for (const Variable& inherited : inherited_variables(environment.look_up())) {
    if (find_variable(variables, inherited.name) == nullptr) variables.push_back(inherited);
  }
  variables.push_back(record_of(variables));
  for (const Variable& variable : variables) setenv(variable.name.c_str(), variable.value.c_str(), 1);
}

void place_this_worker(const Worker& worker, const std::string& words, bool shows_binding) {
  const Environment environment = own_environment();
  Resources resources = own_resources(environment);
  PlacementRequest request = own_request(environment, resources, words);
  if (memory_is_bound()) request.asked_mem_bind = "inherited";
  const WorkerPlan plan =
      plan_worker(worker, find_launcher(worker), environment, std::move(resources), std::move(request));

  if (worker.rank == 0) std::ranges::for_each(plan.warnings, warn_worker);
  set_own_affinity(to_kernel_mask(plan.task.cpus));
  set_variables(environment, plan.task.variables);
  try {
    if (plan.task.memory_node) prefer_memory_node(*plan.task.memory_node);
  } catch (const Error& error) {
    if (worker.rank == 0) warn_worker(error.what());
  }
  if (shows_binding) {
    print_to(stderr, "pinfold: worker {}: {}; memory {}\n", worker.rank, printable(plan.description),
             describe_memory_policy());
  }
}

void place_if_possible(const std::string& words, bool shows_binding) {
  Worker worker;
  try {
    const Environment environment = own_environment();
    worker = find_worker(environment);
    if (const auto threads = divide_threads(worker, environment)) set_variables(environment, {*threads});
    place_this_worker(worker, words, shows_binding);
  } catch (const std::exception& cause) {
    if (worker.rank == 0) warn_worker(message("the command runs without placement: {}", cause.what()));
  }
}

}  // namespace

ExitStatus run_worker(const Arguments& arguments) {
  char** command = arguments.run.command;
  if (*command != nullptr && std::string_view(*command) == "--") ++command;
  if (*command == nullptr) throw Error("run needs a command. See 'pinfold run --help'");
  const std::string words = words_for_worker(arguments.run.words);
  if (pinfold_read_words(words.c_str(), 0).set != 0) place_if_possible(words, arguments.run.show_binding);

  execvp(*command, command);
  const int cause = errno;
  print_to(stderr, "pinfold: {}\n", printable(message("cannot run '{}': {}", *command, errno_text(cause))));
  std::exit(cause == ENOENT ? kNotFound : kCannotExecute);
}

}  // namespace pinfold
