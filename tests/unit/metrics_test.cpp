// Metrics from made-up readings.
#include "command/monitor/metrics.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support.h"

namespace pinfold {
namespace {

// The cores are 0,4 / 2,6 / 1,5 / 3,7, and each socket has a GPU.
class MetricsTest : public testing::Test {
 protected:
  void add_job(std::uint32_t id, const char* user, const char* own_cpus, unsigned own_gpu) {
    RunningProcess task{.pid = 100, .is_task = true, .affinity = cpus(own_cpus)};
    task.fence.devices = Grants{own_gpu == 0, own_gpu == 1};
    IdSet<unsigned> gpus;
    gpus.add(own_gpu);
    audit.jobs.push_back(
        {{id, "job", {{"0", "step", true, {task}}}}, Allocation{{}, 40, GresIndexes{{"gpu", gpus}}}, user});
  }

  // What follows the name, of each sample.
  std::vector<std::string> samples(const std::string& name, JobLabels labels = JobLabels::left_out) const {
    const std::string text = metrics_text(readings, labels);
    std::vector<std::string> found;
    for (const std::string_view line : split(text, "\n")) {
      if (line.starts_with(name)) found.emplace_back(line.substr(name.size()));
    }
    return found;
  }
  std::string gpu_counts() const {
    std::vector<std::string> counts;
    for (const std::string& sample : samples("pinfold_gpu_jobs"))
      counts.push_back(sample.substr(sample.rfind(' ') + 1));
    return join(counts, " ");
  }

  Readings readings{.audit = Audit{fenced_node(),
                                   machine_of(synthetic(2, 2, 2, true)),
                                   {gpu(0, cpus("0,2,4,6")), gpu(1, cpus("1,3,5,7"))}}};
  Audit& audit = *readings.audit;
};

TEST_F(MetricsTest, EachGpuHasOneSeriesWithItsJobsOnlyOnRequest) {
  add_job(1, "alice", "0,4", 0);
  add_job(2, "x\"} 1\nup{a=\"\\\xff", "2,6", 0);
  EXPECT_THAT(samples("pinfold_gpu_jobs"),
              testing::ElementsAre(R"({gpu="0",device="/dev/nvidia0",pci="0000:00:00.0"} 2)",
                                   R"({gpu="1",device="/dev/nvidia1",pci="0000:01:00.0"} 0)"));
  EXPECT_THAT(samples("pinfold_gpu_jobs", JobLabels::included).at(0),
              testing::EndsWith(R"(slurm_job="1,2",user="alice,x\"} 1\\x0aup{a=\"\\\\xff"} 2)"));
}

TEST_F(MetricsTest, AGpuIsNotCalledFreeOnAGuess) {
  add_job(1, "alice", "0,4", 1);
  audit.gpu_order_known = false;
  EXPECT_EQ(gpu_counts(), "0 1");
  RunningStep& step = audit.jobs[0].running.steps[0];
  step.processes[0].fence.devices = Grants{true, true};
  EXPECT_EQ(gpu_counts(), "NaN NaN");
  step.has_stepd = false;
  EXPECT_EQ(gpu_counts(), "0 0");
  EXPECT_THAT(samples("pinfold_leftover_"), testing::ElementsAre("processes 1", "cgroups 1"));
}

TEST_F(MetricsTest, AGpuIsHeldByAJobWithoutProcessesToo) {
  audit.gpus_in_use.count = 1;
  EXPECT_EQ(gpu_counts(), "NaN NaN");
  audit.gpus_in_use.indexes.add(1);
  EXPECT_EQ(gpu_counts(), "0 1");
  audit.gpu_order_known = false;
  EXPECT_EQ(gpu_counts(), "NaN NaN");
}

TEST_F(MetricsTest, ASilentSlurmctldIsNoSuccess) {
  const auto parts = [](int value) {
    return testing::IsSupersetOf(
        {formatted("{{part=\"audit\"}} {}", value), formatted("{{part=\"slurmctld\"}} {}", value)});
  };
  EXPECT_THAT(samples("pinfold_collector_success"), parts(1));
  audit.slurmctld_answered = false;
  EXPECT_THAT(samples("pinfold_collector_success"), parts(0));
  EXPECT_EQ(gpu_counts(), "NaN NaN");
}

TEST_F(MetricsTest, TasksAreCountedByNearness) {
  add_job(1, "alice", "0,4", 0);
  add_job(2, "bob", "2,6", 1);
  add_job(3, "bob", "1,5", 1);
  audit.jobs[1].running.steps[0].name = "batch";
  readings.counters = StepCounts{.refused = 2};
  readings.counters->tasks.at(number(Nearness::remote)) = 7;
  EXPECT_THAT(samples("pinfold_running_tasks"),
              testing::IsSupersetOf(
                  {R"({nearness="numa"} 2)", R"({nearness="remote"} 1)", R"({nearness="none"} 0)"}));
  EXPECT_THAT(samples("pinfold_tasks_total"), testing::Contains(R"({nearness="remote"} 7)"));
  EXPECT_THAT(samples("pinfold_steps_total"),
              testing::ElementsAre(R"({result="placed"} 0)", R"({result="refused"} 2)"));
}

TEST_F(MetricsTest, WhatIsUnknownHasNoSeries) {
  readings.status.slurmd_runs = true;
  EXPECT_THAT(samples("pinfold_enforced"), testing::IsEmpty());
  EXPECT_THAT(samples("pinfold_steps_total"), testing::IsEmpty());
  readings.status.fences = {"cores"};
  EXPECT_THAT(samples("pinfold_enforced"),
              testing::IsSupersetOf({R"({fence="cores"} 1)", R"({fence="swap"} 0)"}));
}

}  // namespace
}  // namespace pinfold
