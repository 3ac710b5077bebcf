// What `pinfold run` adds to a worker's start, on a node of 8 GPUs and 256 CPUs whose slurmd has left a
// survey. The real command can plan only over the CPUs of this machine, so a plan over all 256 is timed too,
// and added.
#include <sys/wait.h>
#include <unistd.h>

#include "command/run/worker_plan.h"
#include "large_node.h"

namespace pinfold {
namespace {

constexpr unsigned kNodeLines = 1000;
constexpr const char* kOptions = "all";

void run_to_its_end(std::vector<const char*> command) {
  command.push_back(nullptr);
  const pid_t child = fork();
  if (child == 0) _exit(execvp(command.front(), const_cast<char**>(command.data())));
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) throw Error("{} failed", command.front());
}

bool measure(const char* pinfold, const std::string& directory) {
  const Survey survey = large_node();
  const Spool spool{directory, "n1"};
  keep_survey(spool, encode(survey, "key"));
  std::string conf = formatted("TaskPlugin=task/cgroup_pinfold\nSlurmdSpoolDir={}\n", directory);
  for (unsigned node = 1; node <= kNodeLines; ++node) {
    conf += formatted(
        "NodeName=n{} Sockets=2 CoresPerSocket=64 ThreadsPerCore=2 RealMemory=256000 Gres=gpu:8\n", node);
  }
  replace_file(directory + "/slurm.conf", conf);
  setenv("SLURM_CONF", (directory + "/slurm.conf").c_str(), 1);
  setenv("SLURMD_NODENAME", spool.node.c_str(), 1);
  setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3,4,5,6,7", 1);
  const Launcher launcher{survey.topology.online, own_environment(), own_environment()};
  setenv("LOCAL_RANK", "5", 1);
  setenv("LOCAL_WORLD_SIZE", "8", 1);
  const std::string option = formatted("--pinfold={}", kOptions);
  run_to_its_end({pinfold, "run", option.c_str(), "sh", "-c", "test $CUDA_VISIBLE_DEVICES = 5"});

  const double bare = median_milliseconds([] { run_to_its_end({"true"}); });
  const double placed = median_milliseconds([&] {
    run_to_its_end({pinfold, "run", option.c_str(), "true"});
  });
  const ProcessEnvironment environment = own_environment();
  Resources whole = own_resources(environment);
  whole.cpus = whole.node.online = survey.topology.online;
  const double planning = median_milliseconds([&] {
    const PlacementRequest request = own_request(environment, whole.node, kOptions);
    const WorkerPlan plan =
        plan_worker(find_worker(environment.look_up()), launcher, environment, whole, request);
    if (plan.task.cpus != survey.devices[5].location.cpus) throw Error("the worker is not beside its GPU");
  });
  print_to(stdout, "# pinfold run adds {:.1f} ms to a worker's start, and {:.1f} ms to plan over 256 CPUs\n",
           placed - bare, planning);
  return placed - bare + planning < 50;
}

}  // namespace
}  // namespace pinfold

// usage: run_benchmark PINFOLD EMPTY_DIRECTORY
int main(int count, char** arguments) { return pinfold::run_benchmark(pinfold::measure, count, arguments); }
