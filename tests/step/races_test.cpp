// Two processes of choose-cores, one of which is stopped at each of its calls in turn.
#include <gtest/gtest.h>

#include "simulated_node.h"

namespace pinfold {
namespace {

class Races : public testing::TestWithParam<bool> {};

// Stops `first` after so many calls, and runs `second` meanwhile. False if `first` had ended by then.
bool race(const std::function<void()>& first, unsigned calls, const std::function<void()>& second) {
  SimulatedProcess stalled(first);
  const bool had_ended = stalled.run(calls);
  SimulatedProcess other(second);
  for (bool both_ended = false; !both_ended;) {
    const bool other_ended = other.run(UINT_MAX);
    both_ended = stalled.run(UINT_MAX) && other_ended;
  }
  return !had_ended;
}

// Job 1 has abstract core 1 and job 2 has core 2, but would like to be on core 1.
class TwoJobs {
 public:
  TwoJobs(bool v1, CoreChoice setting) : node(v1) { publish(setting); }

  void publish(CoreChoice setting) {
    SimulatedStore store = node.store();
    publish_policy(store, policy_of(setting));
  }

  void start(unsigned job) {
    const SimulatedStep step = node.add_step(job);
    SimulatedStore store = node.store(&step);
    const CoreRequest request = request_on(node, step, job, cores(std::to_string(job)));
    held.at(job - 1) = real_cores(hold(store, request, [](const auto&...) { return parse_pairs("2>1"); }));
  }

  SimulatedNode node;
  std::array<CoreSet, 2> held;
};

TEST_P(Races, AStepThatStallsWhileTheSettingIsTurnedOnKeepsOffTheCoresThatWereChosen) {
  std::set<std::string> outcomes;
  bool stalls = true;
  for (unsigned calls = 0; stalls; ++calls) {
    TwoJobs jobs(GetParam(), CoreChoice::off);
    const auto turn_on_and_start = [&] {
      jobs.publish(CoreChoice::node);
      jobs.start(2);
    };
    stalls = race([&] { jobs.start(1); }, calls, turn_on_and_start);
    outcomes.insert(jobs.held[0].list() + " " + jobs.held[1].list());
  }
  EXPECT_EQ(outcomes, (std::set<std::string>{"1 2", "2 1"}));
}

TEST_P(Races, AStepThatStallsWhileTheSettingIsTurnedOffIsNotOverrunUnderTheMark) {
  std::set<std::string> outcomes;
  bool stalls = true;
  for (unsigned calls = 0; stalls; ++calls) {
    TwoJobs jobs(GetParam(), CoreChoice::node);
    const auto turn_off_and_start = [&] {
      jobs.node.kernel.remove("/spool/pinfold-n1.cores-lock");  // so that the stalled step's turn is no help
      jobs.publish(CoreChoice::off);
      jobs.start(1);
    };
    stalls = race([&] { jobs.start(2); }, calls, turn_off_and_start);
    outcomes.insert(jobs.held[0].list() + " " + jobs.held[1].list());
  }
  EXPECT_EQ(outcomes, (std::set<std::string>{"1 2", "2 1"}));
}

// A job that starts afterwards trusts the mark, if slurmd has placed it.
TEST_P(Races, TheMarkNeverOutlastsAMoveWhicheverOfSlurmdAndTheStepStalls) {
  for (const bool slurmd_stalls : {false, true}) {
    std::set<std::string> outcomes;
    bool stalls = true;
    for (unsigned calls = 0; stalls; ++calls) {
      TwoJobs jobs(GetParam(), CoreChoice::node);
      const std::function<void()> turn_off = [&] { jobs.publish(CoreChoice::off); };
      const std::function<void()> move = [&] { jobs.start(2); };
      stalls = race(slurmd_stalls ? turn_off : move, calls, [&] {
        jobs.node.kernel.remove("/spool/pinfold-n1.cores-lock");
        (slurmd_stalls ? move : turn_off)();
      });
      jobs.start(1);
      outcomes.insert(jobs.held[0].list() + " " + jobs.held[1].list());
    }
    EXPECT_EQ(outcomes, (std::set<std::string>{"1 2", "2 1"}));
  }
}

TEST_P(Races, AChooserThatFailsIsLoggedOnceAndCostsNoJob) {
  TwoJobs jobs(GetParam(), CoreChoice::node);
  const SimulatedStep step = jobs.node.add_step(2);
  SimulatedStore store = jobs.node.store(&step);
  const auto fail = [](const auto&...) -> CorePairs { throw std::out_of_range("a fault"); };
  EXPECT_EQ(pairs_text(hold(store, request_on(jobs.node, step, 2, cores("2")), fail)), "2>2");
  EXPECT_EQ(store.warnings, std::vector<std::string>{"no cores were chosen for job 2: a fault"});
}

INSTANTIATE_TEST_SUITE_P(OnV2AndV1, Races, testing::Bool());

}  // namespace
}  // namespace pinfold
