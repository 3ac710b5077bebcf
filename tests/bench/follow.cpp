// How soon the real follower binds a worker, and what it costs beside 8 workers with 1,000 threads.
// Two CPUs of this machine count as two sockets, with four GPUs each.
#include <unistd.h>

#include <csignal>
#include <thread>

#include "follow/follower.h"
#include "large_node.h"
#include "system/affinity.h"
#include "system/process_files.h"

namespace pinfold {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

[[noreturn]] void be_a_worker() {
  for (unsigned thread = 1; thread < 1000 / kGpus; ++thread) std::thread(pause).detach();
  std::this_thread::sleep_for(60s);
  _exit(0);
}

Node two_sockets() {
  std::vector<unsigned> numbers;
  for (const Cpu each : to_cpus(own_affinity())) numbers.push_back(number(each));
  if (numbers.size() < 2) throw Error("this needs two CPUs");
  const Topology topology =
      Hwloc::of_synthetic(formatted("package:2 core:1 pu:1(indexes={},{})", numbers[0], numbers[1]))
          .topology({});
  Node node = node_of(machine_of(topology));
  for (unsigned at = 0; at < kGpus; ++at) node.devices.push_back(gpu(at, topology.packages[at % 2]));
  return node;
}

// From before its fork until its first thread is bound.
double start_worker(unsigned rank, const CpuSet& expected, std::vector<pid_t>& workers) {
  const auto start = Clock::now();
  const pid_t worker = workers.emplace_back(fork());
  if (worker == 0) {
    setenv("LOCAL_RANK", std::to_string(rank).c_str(), 1);
    setenv("LOCAL_WORLD_SIZE", "8", 1);
    _exit(execl("/proc/self/exe", "worker", "worker", nullptr));
  }
  while (affinity_of(worker) != expected && milliseconds_since(start) < 5000)
    std::this_thread::sleep_for(1ms);
  return milliseconds_since(start);
}

pid_t find_follower() {
  const auto own = read_stat(getpid(), ".");
  for (const std::string& name : list_directory("/proc")) {
    const pid_t pid = to_number<pid_t>(name).value_or(0);
    const auto stat = read_stat(pid, ".");
    if (stat && stat->name == kFollowerName &&
        read_process_file(pid, "cmdline") == read_process_file(getpid(), "cmdline") &&
        stat->start_ticks >= own->start_ticks)
      return pid;
  }
  throw Error("there is no follower");
}

double cpu_milliseconds(pid_t pid) { return std::stod(read_process_file(pid, "schedstat").value()) / 1e6; }

bool measure() {
  const Node node = two_sockets();
  set_own_affinity(to_kernel_mask(node.online));
  const Grants all(kGpus, true);
  start_follower({node, node.online, all, all, {}, {}});
  const pid_t follower = find_follower();

  std::vector<pid_t> workers;
  double slowest = 0;
  for (unsigned rank = 0; rank < kGpus; ++rank) {
    std::this_thread::sleep_for(rank * 7ms);  // so that they fall at any point of a round
    slowest = std::max(slowest, start_worker(rank, node.devices[rank].location.cpus, workers));
  }
  std::this_thread::sleep_for(10s);
  unsigned bound = 0;
  for (unsigned rank = 0; rank < kGpus; ++rank) {
    for (const std::string& thread : thread_directories(workers[rank]))
      bound += affinity_of(std::stoi(thread.substr(5))) == node.devices[rank].location.cpus ? 1 : 0;
  }
  const double before = cpu_milliseconds(follower);
  const auto start = Clock::now();
  std::this_thread::sleep_for(20s);
  const double percent = 100 * (cpu_milliseconds(follower) - before) / milliseconds_since(start);
  for (const pid_t worker : workers) kill(worker, SIGKILL);
  print_to(stdout,
           "# the slowest of 8 workers is bound after {:.0f} ms, and following {} threads costs {:.2f}% of a "
           "core\n",
           slowest, bound, percent);
  return slowest < 100 && bound == 1000 && percent < 0.5;
}

}  // namespace
}  // namespace pinfold

int main(int count, char**) try {
  if (count > 1) pinfold::be_a_worker();
  return pinfold::measure() ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
