// Each call of a launch fails, or lies, in turn. Every task is fenced or does not start.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fake_slurm.h"

namespace pinfold {
namespace {

struct Scenario {
  const char* name;
  void (*set_up)(FakeSlurm& slurm);
  const char* step_cpus;
  std::vector<std::string> fences;  // each task's, without its CPUs
};

const std::vector<Scenario> kScenarios{
    {"batch script",
     [](FakeSlurm& slurm) {
       slurm.step.kind = PINFOLD_BATCH;
       slurm.job_gpus = {1};
       slurm.node.cgroup.constrain_swap = true;
     },
     "0,4",
     {"mem=100 gpus=1"}},
    {"two tasks share a part of the job",
     [](FakeSlurm& slurm) {
       slurm.step.job_cores = "0-1";
       slurm.step.tasks = 2;
       slurm.job_gpus = {0, 1, 2};
       slurm.step_gpus = {0, 1};
     },
     "0,4",
     {"mem=100 gpus=01", "mem=100 gpus=01"}},
    {"a GPU each, without task/affinity or proctrack/cgroup",
     [](FakeSlurm& slurm) {
       slurm.ask_for_a_gpu_each();
       slurm.step.step_cores = "1-2";
       slurm.step.tasks = 2;
       slurm.task_gpus = {{3}, {0}};
       slurm.node.task_plugins = "task/cgroup_pinfold";
       slurm.proctrack_cgroup = false;
     },
     "1-2,5-6",
     {"mem=100 gpus=3", "mem=100 gpus=0"}},
    {"a GPU's memory has come online since slurmd's cpuset was made",
     [](FakeSlurm& slurm) {
       slurm.job_gpus = slurm.step_gpus = {1};
       if (!slurm.kernel.v1) return;
       slurm.kernel.put("/sys/fs/cgroup/cpuset/slurm/cpuset.mems", "0-1");
       slurm.kernel.put("/sys/fs/cgroup/cpuset/cpuset.mems", "0-2");
       slurm.kernel.put("/sys/devices/system/node/has_cpu", "0-1");
     },
     "0,4",
     {"mem=100 gpus=1"}},
};

struct Outcome {
  std::vector<std::string> calls;
  std::size_t started = 0;
};

Outcome run_spoiled(const Scenario& scenario, bool v1, std::size_t victim, Mishap mishap) {
  FakeSlurm slurm(v1);
  scenario.set_up(slurm);
  slurm.start_slurmd();
  slurm.kernel.saboteur = {victim, mishap, {}};
  const std::vector<std::string> started = slurm.launch();
  slurm.finish();

  for (const std::string& task : started) {
    const std::size_t space = task.find(' ');
    EXPECT_TRUE(cpus(task.substr(5, space - 5)).within(cpus(scenario.step_cpus))) << task;
    EXPECT_THAT(scenario.fences, testing::Contains(task.substr(space + 1)));
  }
  if (started.size() < scenario.fences.size()) {
    EXPECT_THAT(slurm.log, testing::HasSubstr("error: "));
  }
  const std::vector<std::string>& calls = slurm.kernel.saboteur.calls;
  if (!slurm.drain_reason.empty()) {
    EXPECT_EQ(calls.at(victim), "open_controller") << slurm.drain_reason;
  }
  EXPECT_EQ(slurm.undestroyed_groups, 0);
  return {calls, started.size()};
}

class FailingCalls : public testing::TestWithParam<std::tuple<bool, std::size_t>> {};

TEST_P(FailingCalls, LeaveEveryTaskFencedOrUnstarted) {
  const auto [v1, number] = GetParam();
  const Scenario& scenario = kScenarios.at(number);
  const Outcome unspoiled = run_spoiled(scenario, v1, SIZE_MAX, Mishap::none);
  ASSERT_EQ(unspoiled.started, scenario.fences.size());

  unsigned refusals = 0;
  for (std::size_t victim = 0; victim < unspoiled.calls.size(); ++victim) {
    for (const Mishap mishap : {Mishap::fails, Mishap::lies}) {
      const std::string& call = unspoiled.calls[victim];
      if (mishap == Mishap::lies && call.starts_with("open")) continue;
      SCOPED_TRACE(formatted("{}: call {}, {}, {}", scenario.name, victim, call,
                             mishap == Mishap::lies ? "lies" : "fails"));
      if (run_spoiled(scenario, v1, victim, mishap).started == 0) ++refusals;
    }
  }
  EXPECT_GT(refusals, 30);
}

INSTANTIATE_TEST_SUITE_P(OnV2AndV1, FailingCalls,
                         testing::Combine(testing::Bool(),
                                          testing::Range<std::size_t>(0, kScenarios.size())));

}  // namespace
}  // namespace pinfold
