// The promise of choose-cores, under random events on a simulated node.
#include <gtest/gtest.h>

#include <list>

#include "simulated_node.h"
#include "spool/core_file.h"
#include "system/job_cgroups.h"

namespace pinfold {
namespace {

struct SimulationCounts {
  unsigned started = 0;
  unsigned moved = 0;
  unsigned in_namespaces = 0;
  unsigned beside_faults = 0;
  unsigned refused = 0;
};

class CoreSimulation {
 public:
  // With faults, cores go offline and task/cgroup starts jobs beside moved ones, so that cores can run short.
  CoreSimulation(bool v1, unsigned seed, bool has_faults, SimulationCounts& counts)
      : dice_(seed), node_(v1), has_faults_(has_faults), counts_(counts) {
    restart_slurmd();
  }

  void tick() {
    using Event = void (CoreSimulation::*)();
    static constexpr std::array<std::pair<unsigned, Event>, 12> kPercentages{{
        {8, &CoreSimulation::start_job},
        {4, &CoreSimulation::start_later_step},
        {5, &CoreSimulation::end_job},
        {2, &CoreSimulation::end_steps},
        {1, &CoreSimulation::suspend_jobs},
        {1, &CoreSimulation::kill_slurmstepd},
        {2, &CoreSimulation::stop_slurmstepd},
        {2, &CoreSimulation::damage_spool},
        {2, &CoreSimulation::restart_slurmd},
        {2, &CoreSimulation::cause_fault},
        {15, &CoreSimulation::run_slurmd},
        {56, &CoreSimulation::run_slurmstepd},
    }};
    ++ticks_;
    unsigned drawn = dice_.between(0, 99);
    for (const auto& [percent, event] : kPercentages) {
      if (drawn < percent) {
        (this->*event)();
        break;
      }
      drawn -= percent;
    }
    check_promise();
  }

  // With the setting off and all jobs gone, the node is as if it had never been on.
  void wind_down() {
    slurmd_.reset();
    for (Step& step : steps_) end(step, false, true);
    policy_ = policy_of(CoreChoice::off);
    publish();
    ASSERT_TRUE(slurmd_->run(UINT_MAX));
    EXPECT_TRUE(has_identity_mark(node_.spool));
    EXPECT_EQ(read_ledger(node_.spool), CoreLedger{policy_});
  }

 private:
  struct Job {
    unsigned id;
    unsigned group;
    CoreSet cores;
    bool has_namespace = false;
    bool suspended = false;
    bool ended = false;
    std::set<unsigned> overrun{};  // the groups on whose cores task/cgroup has put it
    CorePairs pairs{};             // of its latest step outside a namespace
  };

  struct Step : SimulatedStep {
    Job* owner;
    std::optional<CoreSet> real{};  // once it has passed
    unsigned stopped_until = 0;
    std::unique_ptr<SimulatedProcess> process{};
  };

  bool one_in(unsigned count) { return dice_.between(1, count) == 1; }

  template <typename Item>
  Item* any_of(std::list<Item>& items, const auto& wanted) {
    std::vector<Item*> found;
    for (Item& item : items) {
      if (wanted(item)) found.push_back(&item);
    }
    return found.empty() ? nullptr : found[dice_.between(0, static_cast<unsigned>(found.size()) - 1)];
  }
  Job* any_job() {
    return any_of(jobs_, [](const Job& job) { return !job.ended; });
  }
  Step* any_starting_step() {
    return any_of(steps_, [](const Step& step) { return step.process != nullptr; });
  }

  // It knows no rules, and also proposes cores that are in use, reserved, offline or not there. It is often
  // slow, so that its step records a choice that is out of date.
  CoreProposer wild_proposer(Step& step) {
    return [this, &step, seed = dice_.between(0, 1'000'000)](const auto&...) {
      Dice dice(seed);
      if (dice.between(0, 1) == 0) {
        step.stopped_until = ticks_ + dice.between(1, 60);
        SimulatedProcess::yield();
      }
      CorePairs pairs(3 * std::size_t{SimulatedNode::kCores});
      for (CorePair& pair : pairs)
        pair = {Core{dice.between(0, SimulatedNode::kCores)}, Core{dice.between(0, SimulatedNode::kCores)}};
      return pairs;
    };
  }

  // As slurmctld would. A third are requeued, and have the id of an earlier job.
  Job* allocate() {
    CoreSet idle = unreserved_cores();
    for (const Job& job : jobs_) {
      if (!job.ended && !job.suspended) idle -= job.cores;
    }
    const bool takes_node = idle == unreserved_cores() && one_in(4);
    CoreSet cores;
    for (const Core core : idle) {
      if (takes_node || (cores.size() < 3 && !one_in(3))) cores.add(core);
    }
    if (cores.empty()) return nullptr;
    ++last_group_;
    const unsigned id = one_in(3) ? std::exchange(ended_id_, 0) : 0;
    return &jobs_.emplace_back(Job{id == 0 ? last_group_ : id, last_group_, cores});
  }

  void start_job() {
    Job* job = allocate();
    if (job == nullptr) return;
    job->has_namespace = one_in(4);
    start_step(*job, job->has_namespace);
  }

  // Steps race each other, as a batch step and an extern step can, but for those that need its namespace.
  void start_later_step() {
    Job* job = any_job();
    if (job == nullptr) return;
    const auto has_made_namespace = [&](const Step& step) {
      return step.owner == job && step.is_extern && step.has_tasks;
    };
    if (!job->has_namespace || std::ranges::any_of(steps_, has_made_namespace)) start_step(*job, false);
  }

  void start_step(Job& job, bool is_extern) {
    const std::optional<CoreLedger> ledger = read_ledger(node_.spool);
    if (!is_extern && !slurmd_ && (!ledger || policy_ != *ledger || ledger->roll_back_is_safe())) publish();
    Step& step = steps_.emplace_back(Step{node_.add_step(job.group, is_extern), &job});
    const CoreRequest request = request_on(node_, step, job.id, job.cores, offline_);
    const unsigned tries = one_in(4) ? 1 : 20;
    step.process =
        std::make_unique<SimulatedProcess>([this, &step, request, tries, propose = wild_proposer(step)] {
          SimulatedStore store = node_.store(&step);
          store.tries_for_turn = tries;
          try {
            const bool follows = step.owner->has_namespace && !step.is_extern;
            go_on(step, request, follows ? follow(request) : hold(store, request, propose), follows);
          } catch (const Error&) {
            if (!SimulatedProcess::may_go_on()) return;
            ++counts_.refused;
            EXPECT_TRUE(had_fault_) << "job " << request.job_id << " was refused";
          }
        });
  }

  CorePairs follow(const CoreRequest& request) const {
    const CoreSet fenced = node_.machine.cores_of(cpuset_of(request.cgroup));
    return inherit_cores(read_running_ledger(node_.spool).value_or(CoreLedger()), request, fenced);
  }

  // In slurmstepd, once it has its cores.
  void go_on(Step& step, const CoreRequest& request, const CorePairs& pairs, bool follows) {
    if (!SimulatedProcess::may_go_on()) return;
    const CoreSet real = real_cores(pairs);
    EXPECT_EQ(abstract_cores(pairs), request.cores);
    EXPECT_EQ(real.size(), request.cores.size());
    const auto is_sibling = [&](const Step& other) { return other.owner == step.owner && &other != &step; };
    if (std::ranges::none_of(steps_, is_sibling)) {
      EXPECT_EQ((real - request.usable - request.cores).list(), "") << "the job was moved to an offline core";
    }
    EXPECT_FALSE(real.has(Core{0}));
    if (request.cores == unreserved_cores()) {
      EXPECT_TRUE(is_identity(pairs));
    }
    step.real = real;
    if (!follows) step.owner->pairs = pairs;
    ++counts_.started;
    counts_.moved += is_identity(pairs) ? 0 : 1;
    counts_.in_namespaces += follows ? 1 : 0;
    counts_.beside_faults += had_fault_ ? 1 : 0;

    if (!SimulatedProcess::may_go_on()) return;
    node_.write_cpuset(step, real);
    if (!SimulatedProcess::may_go_on()) return;
    step.has_tasks = step.is_extern || follows || !one_in(6);
    node_.show(step);
  }

  void end(Step& step, bool leaves_tasks, bool cleans_up) {
    step.process.reset();
    if (!step.lives()) return;
    step.has_stepd = false;
    step.has_tasks = step.has_tasks && leaves_tasks;
    node_.show(step);
    if (cleans_up && !step.lives()) node_.remove_cgroups(step);
  }

  // Some jobs leave a process that cannot be killed.
  void end_job() {
    Job* job = any_job();
    if (job == nullptr) return;
    const bool is_stuck = one_in(8);
    for (Step& step : steps_) {
      if (step.owner == job) end(step, is_stuck && !step.is_extern, true);
    }
    job->ended = true;
    ended_id_ = job->id;
  }

  // An extern step has a process for as long as its namespaces last.
  void end_steps() {
    for (Step& step : steps_) {
      if (step.real && !step.is_extern && one_in(3)) end(step, one_in(4), !one_in(4));
    }
  }

  void kill_slurmstepd() {
    if (Step* step = any_starting_step()) end(*step, true, false);
  }

  void stop_slurmstepd() {
    if (Step* step = any_starting_step()) step->stopped_until = ticks_ + dice_.between(1, 100);
  }

  void suspend_jobs() {
    const bool all = one_in(3);
    for (Job& job : jobs_) job.suspended = job.suspended || all || one_in(3);
  }

  void damage_spool() {
    const std::string ledger = node_.kernel.get("/spool/pinfold-n1.cores");
    node_.kernel.put("/spool/pinfold-n1.cores", ledger.substr(0, dice_.between(0, 80)));
    if (one_in(2)) return;
    for (const std::string& name : list_directory(node_.spool.directory))
      node_.kernel.remove("/spool/" + name);
  }

  void cause_fault() {
    if (!has_faults_) return;
    had_fault_ = true;
    if (one_in(2)) {
      offline_ = {};
      if (!one_in(3)) offline_.add(Core{dice_.between(1, SimulatedNode::kCores - 1)});
    } else if (any_starting_step() == nullptr) {
      start_job_of_task_cgroup();
    }
  }

  // It knows nothing of moved jobs, and leaves no record.
  void start_job_of_task_cgroup() {
    Job* job = allocate();
    if (job == nullptr) return;
    for (const Step& other : steps_) {
      if (other.lives() && other.real && other.real->meets(job->cores))
        job->overrun.insert(other.owner->group);
    }
    job->pairs = identity_pairs(job->cores);
    Step& step = steps_.emplace_back(Step{node_.add_step(job->group), job, job->cores});
    step.has_tasks = true;
    node_.write_cpuset(step, job->cores);
    node_.show(step);
  }

  void publish() {
    slurmd_ = std::make_unique<SimulatedProcess>([this, policy = policy_] {
      SimulatedStore store = node_.store();
      error_of([&] { publish_policy(store, policy); });
    });
  }

  void restart_slurmd() {
    slurmd_.reset();
    policy_ = policy_of(one_in(3) ? CoreChoice::off : CoreChoice::node);
    publish();
  }

  unsigned draw_calls() { return one_in(2) ? dice_.between(1, 8) : dice_.between(9, 300); }

  void run_slurmd() {
    if (slurmd_ && slurmd_->run(draw_calls())) slurmd_.reset();
  }

  void run_slurmstepd() {
    Step* step = any_starting_step();
    if (step == nullptr || step->stopped_until > ticks_ || !step->process->run(draw_calls())) return;
    step->process.reset();
    if (!step->real) end(*step, false, true);
  }

  static void check_apart(const Job& earlier, const Job& later) {
    if (later.overrun.contains(earlier.group) || earlier.overrun.contains(later.group)) return;
    if (earlier.cores == unreserved_cores() || later.cores == unreserved_cores()) return;
    for (const CorePair& one : earlier.pairs) {
      for (const CorePair& other : later.pairs) {
        ASSERT_TRUE(one.real != other.real || one.abstract == other.abstract)
            << "jobs " << earlier.group << " and " << later.group << " are on core " << number(one.real);
      }
    }
  }

  void check_promise() const {
    std::set<const Job*> running;
    for (const Step& step : steps_) {
      if (!step.real || !step.lives()) continue;
      ASSERT_EQ(step.real->list(), real_cores(step.owner->pairs).list()) << "a running job was moved";
      if (!running.insert(step.owner).second) continue;
      for (const Job* other : running) check_apart(*other, *step.owner);
    }
  }

  Dice dice_;
  SimulatedNode node_;
  const bool has_faults_;
  SimulationCounts& counts_;
  CorePolicy policy_;
  CoreSet offline_;
  bool had_fault_ = false;
  unsigned ticks_ = 0;
  unsigned last_group_ = 0;
  unsigned ended_id_ = 0;
  std::list<Job> jobs_;
  std::list<Step> steps_;
  std::unique_ptr<SimulatedProcess> slurmd_;
};

class Interleavings : public testing::TestWithParam<bool> {};

// PINFOLD_SEEDS asks for a longer run.
TEST_P(Interleavings, JobsShareARealCoreOnlyUnderOneAbstractCoreWhateverHappens) {
  const char* asked = getenv("PINFOLD_SEEDS");
  const unsigned seeds = to_number<unsigned>(asked == nullptr ? "" : asked).value_or(40);
  SimulationCounts counts;
  for (unsigned seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(formatted("seed {}", seed));
    CoreSimulation simulation(GetParam(), seed, seed % 2 == 0, counts);
    for (int tick = 0; tick < 400 && !HasFailure(); ++tick) simulation.tick();
    simulation.wind_down();
  }
  EXPECT_GT(counts.moved, counts.started / 8);
  EXPECT_GT(counts.in_namespaces, 0);
  EXPECT_GT(counts.beside_faults, counts.started / 5);
  EXPECT_LT(counts.refused, counts.started / 20);
  RecordProperty("steps", static_cast<int>(counts.started));
}

INSTANTIATE_TEST_SUITE_P(OnV2AndV1, Interleavings, testing::Bool());

}  // namespace
}  // namespace pinfold
