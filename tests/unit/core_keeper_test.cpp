// The invariant of choose-cores, under random events on a simulated node.
#include <gtest/gtest.h>

#include <list>

#include "simulated_node.h"

namespace pinfold {
namespace {

class CoreSimulation {
 public:
  explicit CoreSimulation(unsigned seed) : dice_(seed) { restart_slurmd(); }

  void tick() {
    ++ticks_;
    const unsigned event = dice_.between(0, 99);
    if (event < 8)
      start_job();
    else if (event < 11)
      start_step(any_of(jobs_));
    else if (event < 15)
      end_job();
    else if (event < 17)
      end_step();
    else if (event < 18)
      suspend_job();
    else if (event < 19)
      kill_process();
    else if (event < 21)
      stop_process();
    else if (event < 23)
      damage_spool();
    else if (event < 25)
      restart_slurmd();
    else if (event < 26)
      node_.now += kClaimLifetime;
    else
      run_process(any_of(processes_));
    check_invariant();
  }

  // With the setting off and all jobs gone, the node is as if it had never been on.
  void wind_down() {
    processes_.clear();
    node_.steps.clear();
    node_.now += kClaimLifetime;
    SimulatedProcess(node_, {}, [](CoreStore& store) {
      CoreKeeper(store, kSimulatedCores, CorePolicy()).tend();
    }).run(1000, true);
    const CoreLedger ledger = parse_ledger(node_.ledger).value_or(CoreLedger());
    EXPECT_TRUE(node_.mark && ledger.roll_back_is_safe());
    EXPECT_EQ(ledger.map, CoreMap(kSimulatedCores));
  }

  unsigned steps_started = 0;
  unsigned steps_moved = 0;
  unsigned steps_on_the_mark = 0;
  unsigned refusals = 0;

 private:
  struct Job {
    unsigned id;
    unsigned group;
    CoreSet cores;
    bool suspended = false;
  };

  template <typename Item>
  Item* any_of(std::list<Item>& items) {
    if (items.empty()) return nullptr;
    return &*std::next(items.begin(), dice_.between(0, static_cast<unsigned>(items.size()) - 1));
  }

  // The chooser knows no rules, and also proposes cores that are in use or do not exist.
  CoreRequest request_of(const Job& job) {
    const auto propose = [seed = dice_.between(0, 1'000'000)](const CoreLedger&, const CoreSet&,
                                                              const CoreSet&) {
      Dice dice(seed);
      CorePairs pairs(2 * std::size_t{kSimulatedCores});
      for (CorePair& pair : pairs)
        pair = {Core{dice.between(0, kSimulatedCores)}, Core{dice.between(0, kSimulatedCores)}};
      return pairs;
    };
    return {job.id, job.cores, {}, propose};
  }

  // A third are requeued, and have the id of an earlier job.
  void start_job() {
    CoreSet cores;
    for (const Core core : CoreSet::first(kSimulatedCores)) {
      const auto has_it = [&](const Job& job) { return !job.suspended && job.cores.has(core); };
      if (cores.size() < 3 && std::ranges::none_of(jobs_, has_it) && dice_.between(0, 2) > 0) cores.add(core);
    }
    if (cores.empty()) return;
    ++last_group_;
    const unsigned id = dice_.between(0, 2) == 0 ? std::exchange(ended_id_, 0) : 0;
    start_step(&jobs_.emplace_back(Job{id == 0 ? last_group_ : id, last_group_, cores}));
  }

  // slurmd's hook and the step race each other, as those of a batch step and an extern step do.
  void start_step(const Job* job) {
    if (job == nullptr) return;
    processes_.emplace_back(node_, std::nullopt,
                            [request = request_of(*job), policy = policy_](CoreStore& store) {
                              if (policy.in_effect != CoreChoice::off || !store.has_mark())
                                CoreKeeper(store, kSimulatedCores, policy).claim(request);
                            });
    const std::size_t step = node_.steps.size();
    node_.steps.push_back({job->group});
    processes_.emplace_back(node_, step, [this, step, request = request_of(*job)](CoreStore& store) {
      const std::optional<CorePairs> held = CoreKeeper(store, kSimulatedCores).hold(request);
      const CorePairs pairs = held.value_or(identity_pairs(request.cores));
      EXPECT_EQ(abstract_cores(pairs), request.cores);
      EXPECT_EQ((real_cores(pairs) & CoreSet::first(kSimulatedCores)).size(), request.cores.size());
      node_.steps[step].pairs = pairs;
      node_.steps[step].has_tasks = dice_.between(0, 5) > 0;
      ++steps_started;
      steps_moved += is_identity(pairs) ? 0 : 1;
      steps_on_the_mark += held ? 0 : 1;
    });
  }

  // Some jobs leave a process that cannot be killed.
  void end_job() {
    const Job* job = any_of(jobs_);
    if (job == nullptr) return;
    const bool stuck = dice_.between(0, 9) == 0;
    processes_.remove_if([&](const SimulatedProcess& each) {
      return each.step && node_.steps[*each.step].group == job->group;
    });
    for (SimulatedStep& step : node_.steps) {
      if (step.group != job->group) continue;
      step.has_stepd = false;
      step.has_tasks = step.has_tasks && stuck;
    }
    ended_id_ = job->id;
    jobs_.remove_if([&](const Job& each) { return &each == job; });
  }

  // Or else only its slurmstepd dies.
  void end_step() {
    for (SimulatedStep& step : node_.steps) {
      if (!step.pairs || dice_.between(0, 2) > 0) continue;
      step.has_stepd = false;
      step.has_tasks = step.has_tasks && dice_.between(0, 3) == 0;
    }
  }

  void suspend_job() {
    if (Job* job = any_of(jobs_)) job->suspended = true;
  }

  void remove(const SimulatedProcess* process) {
    processes_.remove_if([&](const SimulatedProcess& each) { return &each == process; });
  }

  void kill_process() {
    const SimulatedProcess* process = any_of(processes_);
    if (process != nullptr && process->step) node_.steps[*process->step].has_stepd = false;
    remove(process);
  }

  void stop_process() {
    if (SimulatedProcess* process = any_of(processes_))
      process->stopped_until = ticks_ + dice_.between(1, 100);
  }

  void damage_spool() {
    node_.ledger.resize(dice_.between(0, static_cast<unsigned>(node_.ledger.size())));
    if (dice_.between(0, 1) == 0) return;
    node_.mark = node_.draft = false;
    node_.lock_holder = nullptr;
  }

  void restart_slurmd() {
    processes_.remove_if([](const SimulatedProcess& process) { return !process.step; });
    policy_.setting = policy_.in_effect = dice_.between(0, 1) == 0 ? CoreChoice::off : CoreChoice::node;
    processes_.emplace_back(node_, std::nullopt, [policy = policy_](CoreStore& store) {
      CoreKeeper(store, kSimulatedCores, policy).tend();
    });
  }

  // There is one slurmd, whose hooks take turns.
  void run_process(SimulatedProcess* process) {
    if (process != nullptr && !process->step) {
      process = &*std::ranges::find_if(processes_, [](const SimulatedProcess& each) { return !each.step; });
    }
    if (process == nullptr || process->stopped_until > ticks_) return;
    try {
      const unsigned calls = dice_.between(0, 1) == 0 ? dice_.between(1, 4) : dice_.between(5, 60);
      if (process->run(calls, dice_.between(0, 3) > 0)) remove(process);
    } catch (const Error&) {
      ++refusals;
      node_.steps[*process->step].has_stepd = false;
      remove(process);
    }
  }

  void check_invariant() const {
    std::map<Core, Core> abstract_of;
    std::map<unsigned, CorePairs> pairs_of_job;
    for (const SimulatedStep& step : node_.steps) {
      if (!step.pairs || !step.lives()) continue;
      ASSERT_EQ(pairs_text(pairs_of_job.try_emplace(step.group, *step.pairs).first->second),
                pairs_text(*step.pairs))
          << "a running job was moved";
      for (const CorePair& pair : *step.pairs) {
        ASSERT_EQ(abstract_of.try_emplace(pair.real, pair.abstract).first->second, pair.abstract)
            << "two jobs are on core " << number(pair.real);
      }
    }
  }

  Dice dice_;
  SimulatedNode node_;
  CorePolicy policy_;
  std::list<Job> jobs_;
  std::list<SimulatedProcess> processes_;
  unsigned ticks_ = 0;
  unsigned last_group_ = 0;
  unsigned ended_id_ = 0;
};

// PINFOLD_SEEDS asks for a longer run.
TEST(CoreKeeper, JobsShareARealCoreOnlyUnderOneAbstractCoreWhateverHappens) {
  const char* asked = getenv("PINFOLD_SEEDS");
  const unsigned seeds = to_number<unsigned>(asked == nullptr ? "" : asked).value_or(300);
  unsigned started = 0;
  unsigned moved = 0;
  unsigned on_the_mark = 0;
  for (unsigned seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(formatted("seed {}", seed));
    CoreSimulation simulation(seed);
    for (int tick = 0; tick < 400 && !HasFailure(); ++tick) simulation.tick();
    simulation.wind_down();
    EXPECT_EQ(simulation.refusals, 0);
    started += simulation.steps_started;
    moved += simulation.steps_moved;
    on_the_mark += simulation.steps_on_the_mark;
  }
  EXPECT_GT(moved, started / 4);
  EXPECT_GT(on_the_mark, started / 20);
  RecordProperty("steps", static_cast<int>(started));
}

TEST(CoreKeeper, AStepThatStallsWhileTheSettingIsTurnedOnKeepsOffTheCoresThatWereChosen) {
  for (unsigned calls = 1; calls <= 3; ++calls) {
    SimulatedNode node{.steps = {{1}, {2}}, .mark = true};
    std::array<CorePairs, 2> held;
    SimulatedProcess stalled(node, 0, [&](CoreStore& store) {
      held[0] = CoreKeeper(store, kSimulatedCores).hold({1, cores("0")}).value_or(parse_pairs("0>0"));
    });
    const bool had_ended = stalled.run(calls, true);
    SimulatedProcess(node, 1, [&](CoreStore& store) {
      CoreKeeper keeper(store, kSimulatedCores, CorePolicy{CoreChoice::node, CoreChoice::node});
      keeper.tend();
      held[1] =
          keeper.hold({2, cores("1"), {}, [](auto&...) { return parse_pairs("1>0"); }}).value_or(CorePairs());
    }).run(1000, true);
    EXPECT_TRUE(had_ended || stalled.run(1000, true));
    EXPECT_EQ(pairs_text(held[0]) + " " + pairs_text(held[1]), calls == 1 ? "0>1 1>0" : "0>0 1>1");
  }
}

}  // namespace
}  // namespace pinfold
