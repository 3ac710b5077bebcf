// What steps leave behind for the next day: their lines in slurmd's log, and the counters.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "fake_slurm.h"
#include "spool/slurmd_state.h"
#include "spool/step_records.h"

namespace pinfold {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

class Traces : public testing::Test {
 protected:
  Traces() { slurm.start_slurmd(); }

  // The lines about the job that one more step adds, with the root taken off each path.
  std::vector<std::string> lines_of_step() {
    slurm.log.clear();
    slurm.launch();
    std::string log = slurm.log;
    const std::string& root = slurm.kernel.root();
    for (std::size_t at = 0; (at = log.find(root)) != std::string::npos;) log.erase(at, root.size());
    std::vector<std::string> lines;
    for (const std::string_view line : split(log, "\n")) {
      if (line.starts_with("info: job 7")) lines.emplace_back(line.substr(line.find("job")));
    }
    return lines;
  }

  FakeSlurm slurm{false};
  const Spool spool{slurm.kernel.root() + "/spool", "n1"};
  const std::string counters = spool.path("steps");
};

TEST_F(Traces, TheJobIsLoggedOnceAndEachStepsRanks) {
  slurm.ask_for_a_gpu_each();
  EXPECT_THAT(lines_of_step(),
              ElementsAre("job 7: cores 0-3, CPUs 0-7, memory 200 MiB, devices allowed "
                          "/dev/gpu0,/dev/gpu1,/dev/gpu2,/dev/gpu3, denied none",
                          "job 7 step 0: user alice (1000), CPUs 0-7, memory 100 MiB, tasks moved; rank 0 on "
                          "CPUs 0,4 with /dev/gpu0 (numa); rank 1 on CPUs 2,6 with /dev/gpu1 (numa); rank 2 "
                          "on CPUs 1,5 with /dev/gpu2 (numa); rank 3 on CPUs 3,7 with /dev/gpu3 (numa)"));

  slurm.step.step_cores = "0-1";
  slurm.step.cpu_bind = "0x11,0x11,0x44,0x44";
  slurm.step.asked_cpu_bind = "mask_cpu:";
  slurm.task_gpus = {{0, 1}, {0, 1}, {2}, {}};
  EXPECT_THAT(lines_of_step(),
              ElementsAre("job 7 step 0: user alice (1000), CPUs 0,2,4,6, memory 100 MiB; ranks 0-1 on CPUs "
                          "0,4 with /dev/gpu[0-1] (numa); rank 2 on CPUs 2,6 with /dev/gpu2 (remote); rank 3 "
                          "on CPUs 2,6 with no devices",
                          HasSubstr("far from their GPUs: ranks 2;")));

  // It was requeued, and has other cores now.
  slurm.step.job_cores = "0-1";
  EXPECT_THAT(lines_of_step().at(0), HasSubstr("job 7: cores 0-1,"));
}

TEST_F(Traces, TasksThatShareGpusAreJudgedByTheirShare) {
  slurm.ask_for_a_gpu_each();
  slurm.step.device_bind = nullptr;
  slurm.step.tasks = 8;
  slurm.step.cpus_per_task = 1;
  slurm.step.cpu_bind = "0x1,0x10,0x2,0x20,0x40,0x4,0x8,0x80";
  EXPECT_THAT(
      join(lines_of_step(), "\n"),
      testing::AllOf(
          HasSubstr("ranks 2-3 on CPUs 1,5, 1 each in order, with /dev/gpu1 of /dev/gpu[0-3] (remote)"),
          HasSubstr("ranks 4-5 on CPUs 6 / 2 with /dev/gpu2 of /dev/gpu[0-3] (remote)")));
}

TEST_F(Traces, ManyRanksFillLinesThatSyslogDoesNotCut) {
  slurm.step.job_cores = slurm.step.step_cores = "0-3";
  slurm.step.tasks = 300;
  slurm.step.cpu_bind_kind = PINFOLD_BIND_MASKS;
  slurm.step.cpu_bind = "0x11,0x22,0x44,0x88";
  std::vector<std::string> masks;
  for (const std::string& line : lines_of_step()) {
    EXPECT_LT(line.size(), 450);
    const std::size_t first = line.find(" on CPUs ");
    if (first == std::string::npos) continue;
    for (const std::string_view word : split(std::string_view(line).substr(first), " ")) {
      if (word.find(',') != std::string_view::npos) masks.emplace_back(word);
    }
  }
  ASSERT_THAT(masks, SizeIs(300));
  for (std::size_t rank = 0; rank < masks.size(); ++rank) {
    EXPECT_EQ(masks[rank], formatted("{},{}", rank % 4, rank % 4 + 4));
  }
}

TEST_F(Traces, AUsersNameStaysText) {
  slurm.step.user_name = "eve\njob 8: %s";
  EXPECT_THAT(lines_of_step().back(), HasSubstr("user eve\\x0ajob 8: %s (1000), CPUs"));
  slurm.step.user_name = nullptr;
  slurm.step.kind = PINFOLD_EXTERN;
  EXPECT_THAT(lines_of_step().back(), HasSubstr("user 1000, CPUs 0,4, memory 100 MiB"));
}

TEST_F(Traces, StepsAndTasksAreCounted) {
  slurm.launch();
  slurm.ask_for_a_gpu_each();
  slurm.step.asked_cpu_bind = "mask_cpu:";
  slurm.launch();
  slurm.step.kind = PINFOLD_BATCH;
  slurm.step.tasks = 1;
  slurm.launch();
  slurm.step.step_cores = "";
  slurm.launch();
  slurm.finish();
  EXPECT_EQ(read_step_counts(spool), (StepCounts{3, 1, 1, {0, 2, 0, 0, 3, 0}}));
  EXPECT_EQ(std::filesystem::status(counters).permissions(), std::filesystem::perms{0600});
}

TEST_F(Traces, AStepWhoseFenceDoesNotHoldIsRefusedOnce) {
  slurm.step.tasks = 2;
  slurm.kernel.saboteur = {SIZE_MAX, Mishap::none, {}};
  ASSERT_THAT(slurm.launch(), SizeIs(2));
  const std::vector<std::string>& calls = slurm.kernel.saboteur.calls;
  const auto filter = static_cast<std::size_t>(std::ranges::find(calls, "load_filter") - calls.begin());

  FakeSlurm lying(false);
  lying.start_slurmd();
  lying.step.tasks = 2;
  lying.kernel.saboteur = {filter, Mishap::lies, {}};
  ASSERT_THAT(lying.launch(), IsEmpty());
  lying.finish();
  lying.finish();
  EXPECT_EQ(read_step_counts({lying.kernel.root() + "/spool", "n1"}).refused, 1);
}

TEST_F(Traces, CountersThatCannotBeUpdatedFailNoStep) {
  const auto runs_and_says_so = [&] {
    slurm.log.clear();
    EXPECT_THAT(slurm.launch(), SizeIs(1));
    EXPECT_THAT(slurm.log, HasSubstr("warning: this step is missing from the metrics"));
    std::filesystem::remove(counters);
  };
  std::filesystem::create_directory(counters);
  runs_and_says_so();
  std::filesystem::create_symlink("/dev/null", counters);
  runs_and_says_so();
  ASSERT_EQ(mkfifo(counters.c_str(), 0600), 0);
  runs_and_says_so();
  const File held(counters, O_RDWR | O_CREAT);
  lock_range(held, 0, sizeof(StepCounts), {});
  runs_and_says_so();
}

TEST_F(Traces, SlurmdSaysWhatItEnforces) {
  EXPECT_EQ(read_slurmd_state(spool).value().version, PINFOLD_VERSION);
  EXPECT_THAT(read_slurmd_state(spool).value().fences, ElementsAre("cores", "memory", "devices"));
  slurm.node.cgroup = {};
  slurm.launch();
  EXPECT_THAT(read_slurmd_state(spool).value().fences, IsEmpty());
}

}  // namespace
}  // namespace pinfold
