// What the SPANK plugin adds to a step of 8 tasks beside task/cgroup, on a node of 8 GPUs and 256 CPUs. The
// real module is loaded and called as slurmstepd would. It can plan only over the CPUs of this machine, so
// each task's plan over all 256 is timed too, and added as if the tasks had one CPU between them.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdarg>

#include "../../src/spank/modules.h"
#include "inside/resources.h"
#include "large_node.h"

namespace {
int this_task = 0;
std::string all_cores = "0-127";
}  // namespace

// Slurm's side.
#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wvarargs"  // Slurm has an enum before the dots
// NOLINTBEGIN(cert-dcl50-cpp, readability-inconsistent-declaration-parameter-name)
spank_err_t spank_get_item(spank_t, spank_item_t item, ...) {
  std::va_list arguments;
  va_start(arguments, item);
  void* value = va_arg(arguments, void*);
  va_end(arguments);
  if (item == S_JOB_LOCAL_TASK_COUNT) *static_cast<std::uint32_t*>(value) = pinfold::kGpus;
  if (item == S_JOB_ALLOC_CORES || item == S_STEP_ALLOC_CORES) *static_cast<char**>(value) = all_cores.data();
  if (item == S_JOB_ENV) *static_cast<char***>(value) = environ;
  if (item == S_TASK_ID) *static_cast<int*>(value) = this_task;
  return spank_err_t(ESPANK_SUCCESS);
}
spank_err_t spank_setenv(spank_t, const char* name, const char* value, int) {
  setenv(name, value, 1);
  return spank_err_t(ESPANK_SUCCESS);
}
spank_err_t spank_getenv(spank_t, const char*, char*, int) { return spank_err_t(ESPANK_ENV_NOEXIST); }
spank_err_t spank_unsetenv(spank_t, const char*) { return spank_err_t(ESPANK_SUCCESS); }
const char* spank_strerror(spank_err_t) { return ""; }
// NOLINTEND(cert-dcl50-cpp, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop

namespace pinfold {
namespace {

// Runs `work` in so many children at once. Each must give true.
bool in_children(unsigned count, const auto& work) {
  for (unsigned child = 0; child < count; ++child) {
    if (fork() == 0) _exit(work(child) ? 0 : 1);
  }
  bool succeeded = true;
  for (int status = 0; wait(&status) > 0;) succeeded = succeeded && status == 0;
  return succeeded;
}

bool run_step(const char* module_path) {
  void* module = dlopen(module_path, RTLD_NOW);
  if (module == nullptr) throw Error("{}", dlerror());
  const pinfold_command_line command_line{false, "all"};
  const pinfold_settings settings{};
  const auto* calls = static_cast<const pinfold_stepd_calls*>(dlsym(module, "pinfold_module_stepd_calls"));
  calls->prepare_step(nullptr, &command_line, &settings);
  return in_children(kGpus, [&](unsigned task) {
    close(STDERR_FILENO);  // on a small machine, a task warns that they share CPUs
    this_task = static_cast<int>(task);
    calls->place_task(nullptr);
    return own_environment().get(kCudaVariable) == std::to_string(task);
  });
}

bool measure(const char* module_path, const std::string& directory) {
  dlopen(SLURM_LIBRARY, RTLD_NOW | RTLD_GLOBAL);
  const Survey survey = large_node();
  keep_survey({directory, "n1"}, encode(survey, "key"));
  setenv(PINFOLD_SPOOL_VARIABLE, directory.c_str(), 1);
  setenv(PINFOLD_NODE_VARIABLE, "n1", 1);
  setenv(PINFOLD_GRES_FLAG_VARIABLE, "0:1", 1);
  setenv("SLURM_GPUS_ON_NODE", "8", 1);
  setenv(kCudaVariable, "0,1,2,3,4,5,6,7", 1);
  const auto time_step = [](const auto& step) {
    return median_milliseconds([&] {
      if (!in_children(1, [&](unsigned) { return step(); })) throw Error("a task was not placed");
    });
  };
  const double bare = time_step([] { return in_children(kGpus, [](unsigned) { return true; }); });
  const double placed = time_step([&] { return run_step(module_path); });

  Node node = node_in(survey);
  node.online = survey.topology.online;
  const std::vector<TaskBinding> tasks(kGpus, {node.online, Grants(kGpus, true)});
  const PlacementRequest request = own_request(own_environment(), node, "all");
  const double planning = kGpus * median_milliseconds([&] {
                            const Fence fence = fence_of_bound_tasks(node, node.online, tasks, 1);
                            if (place({node, fence, request}).tasks[5].cpus != node.devices[5].location.cpus)
                              throw Error("a task is not beside its GPU");
                          });
  print_to(stdout,
           "# the SPANK plugin adds {:.1f} ms to a step of 8 tasks, and {:.1f} ms to plan over 256 CPUs\n",
           placed - bare, planning);
  return placed - bare + planning < 50;
}

}  // namespace
}  // namespace pinfold

// usage: spank_benchmark STEPD_MODULE EMPTY_DIRECTORY
int main(int count, char** arguments) { return pinfold::run_benchmark(pinfold::measure, count, arguments); }
