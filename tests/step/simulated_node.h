// Slurm's cgroups as files, and processes that run the real store on them. A process can be stopped or killed
// between any two of its calls to the kernel.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "fake_kernel.h"
#include "plugin/cores/node_store.h"

namespace pinfold {

// A slurmd's hook or a slurmstepd. It is a thread, but only one thread runs at a time.
class SimulatedProcess {
 public:
  explicit SimulatedProcess(std::function<void()> program)
      : thread_([this, program = std::move(program)] {
          current_ = this;
          hand_over(false, true);
          if (!killed_) program();
          ended_ = true;
          hand_over(true, false);
        }) {}
  SimulatedProcess(const SimulatedProcess&) = delete;
  SimulatedProcess& operator=(const SimulatedProcess&) = delete;

  // Kills it: each of its further calls fails.
  ~SimulatedProcess() {
    killed_ = true;
    run(0);
    thread_.join();
  }

  // True once it has ended.
  bool run(unsigned calls) {
    if (ended_) return true;
    calls_left_ = calls;
    std::unique_lock lock(mutex_);
    runs_ = true;
    turn_.notify_all();
    turn_.wait(lock, [&] { return !runs_; });
    return ended_;
  }

  // Before each call. False in a process that has been killed.
  static bool may_go_on() {
    if (current_ == nullptr) return true;
    if (!current_->killed_ && current_->calls_left_-- == 0) current_->hand_over(true, true);
    return !current_->killed_;
  }
  // Lets others run.
  static bool yield() {
    current_->calls_left_ = 0;
    return may_go_on();
  }

 private:
  void hand_over(bool gives_up_turn, bool waits_for_next) {
    std::unique_lock lock(mutex_);
    if (gives_up_turn) runs_ = false;
    turn_.notify_all();
    if (waits_for_next) turn_.wait(lock, [&] { return runs_; });
  }

  static inline thread_local SimulatedProcess* current_ = nullptr;
  std::mutex mutex_;
  std::condition_variable turn_;
  unsigned calls_left_ = 0;
  bool runs_ = false;
  bool killed_ = false;
  bool ended_ = false;
  std::thread thread_;
};

// The real store, but that it waits by letting others run.
class SimulatedStore final : public NodeCoreStore {
 public:
  using NodeCoreStore::NodeCoreStore;

  void take_turn(const std::function<void(bool)>& work) override {
    patience = {};
    bool done = false;
    for (unsigned left = tries_for_turn; !done; --left) {
      NodeCoreStore::take_turn([&](bool has_turn) {
        done = has_turn || left == 1;
        if (done) work(has_turn);
      });
      if (!done) SimulatedProcess::yield();
    }
  }
  void pause() override { SimulatedProcess::yield(); }
  void warn(const std::string& text) override { warnings.push_back(text); }
  // The rename is no call that the fake kernel sees.
  void place_mark() override {
    if (SimulatedProcess::may_go_on()) NodeCoreStore::place_mark();
  }

  unsigned tries_for_turn = 1;
  std::vector<std::string> warnings;
};

struct SimulatedStep {
  std::string job;  // these two are directories under the fake kernel's root
  std::string directory;
  pid_t stepd = 0;
  bool is_extern = false;
  bool has_stepd = true;
  bool has_tasks = false;

  bool lives() const { return has_stepd || has_tasks; }
};

class SimulatedNode {
 public:
  static constexpr unsigned kCores = 7;

  explicit SimulatedNode(bool v1) : kernel(v1) {
    std::filesystem::create_directory(spool.directory);
    kernel.before_call = SimulatedProcess::may_go_on;
  }

  SimulatedStep add_step(unsigned group, bool is_extern = false) {
    const pid_t stepd = ++last_pid_;
    const std::string job = formatted("{}/job_{}", jobs_directory(), group);
    SimulatedStep step{job, formatted("{}/step_{}", job, stepd), stepd, is_extern};
    show(step);
    return step;
  }

  // Makes the files say which processes the step has.
  void show(const SimulatedStep& step) const {
    const std::string stat = formatted("/proc/{}/stat", step.stepd);
    if (kernel.v1) {
      kernel.put(step.directory + "/cgroup.procs", step.has_tasks ? "9" : "");
      if (step.has_stepd) kernel.put(stat, "1 (slurmstepd) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5 0");
      if (!step.has_stepd) kernel.remove(stat);
      return;
    }
    kernel.put(step.directory + "/cgroup.events", formatted("populated {:d}", step.lives()));
    kernel.put(step.directory + "/user/cgroup.events", formatted("populated {:d}", step.has_tasks));
  }

  // As a slurmstepd does at its end. The last one removes the job's cgroup too.
  void remove_cgroups(const SimulatedStep& step) {
    const auto remove = [&](const std::string& directory) {
      std::filesystem::remove_all(kernel.root() + directory);
      kernel.records.erase(directory);
    };
    remove(step.directory);
    if (list_directory(kernel.root() + step.job, Entries::directories).empty()) remove(step.job);
  }

  void write_cpuset(const SimulatedStep& step, const CoreSet& cores) const {
    kernel.put(step.job + "/cpuset.cpus", machine.cpus_of(cores).list());
  }

  // Of slurmd, without a step.
  SimulatedStore store(const SimulatedStep* step = nullptr) const {
    static constexpr pinfold_host kNoSlurm{};
    const std::string& root = kernel.root();
    const JobTree tree{"n1", root + "/sys/fs/cgroup", kernel.v1, {root + jobs_directory()}};
    if (step == nullptr) return {kNoSlurm, spool, machine, tree};
    return {kNoSlurm,
            spool,
            machine,
            tree,
            {root + step->job, root + step->directory, step->stepd, step->is_extern}};
  }

  FakeKernel kernel;
  const Spool spool{kernel.root() + "/spool", "n1"};
  const Machine machine = machine_of(synthetic(1, kCores, 1));

 private:
  std::string jobs_directory() const {
    return kernel.v1 ? "/sys/fs/cgroup/cpuset/slurm/uid_1000" : "/sys/fs/cgroup/slurmstepd.scope";
  }

  pid_t last_pid_ = 7'000'000;
};

// Core 0 is reserved.
inline CoreSet unreserved_cores() { return CoreSet::first(SimulatedNode::kCores) - CoreSet::first(1); }

inline CorePolicy policy_of(CoreChoice choice) { return {choice, choice, "", unreserved_cores()}; }

inline CoreRequest request_on(const SimulatedNode& node, const SimulatedStep& step, unsigned job,
                              const CoreSet& cores, const CoreSet& offline = {}) {
  const CoreSet usable = unreserved_cores() - offline;
  return {job, cores, {}, node.kernel.root() + step.job, false, unreserved_cores(), usable, usable};
}

// As slurmstepd does.
inline CorePairs hold(CoreStore& store, const CoreRequest& request, const CoreProposer& propose) {
  CorePairs identity = identity_pairs(request.cores);
  if (hold_identity(store, {request.job_id, identity})) return identity;
  return hold_cores(store, request, propose);
}

}  // namespace pinfold
