// A kernel for whole steps to run on: cgroups, /proc and /sys as files under a scratch root, with the
// behaviour that the plugin relies on. The node is 2x2x2, with cores 0,4 / 2,6 / 1,5 / 3,7, and two GPUs on
// each socket. The VM suites hold the same behaviour against a real kernel.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "../unit/support.h"

namespace pinfold {

// What becomes of a call. One that lies reports success and does nothing.
enum class Mishap { none, fails, lies };

// Counts the calls into Slurm and the kernel, and spoils one of them.
struct Saboteur {
  std::size_t victim = SIZE_MAX;
  Mishap mishap = Mishap::none;
  std::vector<std::string> calls;

  Mishap next(std::string call) {
    calls.push_back(std::move(call));
    return calls.size() - 1 == victim ? mishap : Mishap::none;
  }
};

class FakeKernel {
 public:
  // Only one may exist at a time.
  explicit FakeKernel(bool v1);
  ~FakeKernel();
  FakeKernel(const FakeKernel&) = delete;
  FakeKernel& operator=(const FakeKernel&) = delete;

  const std::string& root() const { return tree_.root(); }
  std::string get(const std::string& path) const;
  void put(const std::string& path, const std::string& content) const;
  void remove(const std::string& path) const;

  std::string gpu_file(unsigned gpu) const { return formatted("{}/dev/gpu{}", root(), gpu); }
  // Has hwloc read the node from XML, with more elements inside each socket and at the end.
  void describe_machine(const std::array<std::string, 2>& in_sockets, const std::string& at_end) const;
  void set_online(const CpuSet& online);

  // The directory of a cgroup, under the root.
  std::string directory(pinfold_controller controller, const std::string& group) const;
  void make_group(pinfold_controller controller, const std::string& group);
  void set_cpus(const std::string& group, const std::string& list);
  void load_filter(const std::string& group, std::set<unsigned> denied_minors) {
    filters_[group] = std::move(denied_minors);
  }

  void fork(pid_t parent, pid_t child);
  bool move(pid_t pid, pinfold_controller controller, const std::string& group);
  bool set_affinity(pid_t pid, const CpuSet& wanted);

  // What a process really has.
  const std::string& group_of(pid_t pid, pinfold_controller controller) {
    return processes_[pid].groups.at(slot(controller));
  }
  CpuSet affinity(pid_t pid);
  bool may_open(pid_t pid, const std::string& path);
  std::uint64_t memory_limit(pid_t pid);

  const bool v1;
  Saboteur saboteur;
  // If set, it stands in for the saboteur around each call on a file, which fails where it returns false.
  std::function<bool()> before_call;
  std::map<std::string, std::string> records;  // the extended attribute of each directory
  bool keeps_records = true;
  bool in_user_namespace = false;  // the caller can neither read nor write them
  pid_t running = 0;               // the process that makes the calls
  std::string user_stderr;
  bool refuses_memory_policies = false;
  std::map<pid_t, std::pair<int, unsigned long>> memory_policies;  // the mode and the nodes

 private:
  struct Process {
    std::array<std::string, 3> groups;
    CpuSet affinity = cpus("0-7");
  };

  std::size_t slot(pinfold_controller controller) const { return v1 ? controller : 0; }
  CpuSet effective_cpus(const std::string& group) const;
  void show_cpusets() const;
  void show_process(pid_t pid);

  ScratchTree tree_;
  CpuSet online_;
  std::map<std::string, CpuSet> cpusets_;
  std::map<std::string, std::set<unsigned>> filters_;
  std::map<pid_t, Process> processes_;
};

}  // namespace pinfold
