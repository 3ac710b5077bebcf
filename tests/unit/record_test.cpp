// Step records: their line, their story, and the cgroup files that they are made from.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "record/cgroup_usage.h"
#include "record/story.h"
#include "support.h"

namespace pinfold {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr std::uint64_t kMib = 1 << 20;

// An hour on four CPUs.
StepRecord busy_job() {
  StepRecord record{12,    kBatchStep, 10,  2, 1, "train", 1000, "n1", 1'790'000'000.5, 1'790'003'600.5,
                    "0-1", "2-3",      "1", 4};
  record.nearness = Nearness::numa_node;
  record.task_plugin = "pinfold";
  record.settings = "choose-cores=node";
  record.usage = {14'000, 36, 4096 * kMib, 3000 * kMib, 0, 0};
  return record;
}

std::string story_of(const StepRecord& record) { return join(usage_lines(record), "\n"); }

TEST(StepRecord, ComesBackWholeAndUnknownIsNotZero) {
  StepRecord record = busy_job();
  record.out_of_memory = {OutOfMemory::Of::step, 2, 40 * kMib, std::nullopt};
  EXPECT_EQ(parse_record_line(record_line(record)), record);
  const StepRecord bare{7, kExternStep};
  EXPECT_EQ(parse_record_line(record_line(bare)), bare);
  EXPECT_THAT(record_line(bare), HasSubstr(R"("oom_kills":null)"));
}

TEST(StepRecord, StaysUnder2000BytesOnAnyNodeAndWhateverTheJobIsCalled) {
  for (const unsigned count : {64U, 400U, 1190U, 65'000U}) {
    CoreSet scattered;
    for (unsigned core = 0; core < count; core += 2) scattered.add(Core{core});
    StepRecord record = busy_job();
    record.job = UINT32_MAX;
    record.array_job = record.array_task = record.restarts = UINT32_MAX;
    record.step = "interactive";
    record.name = std::string(1000, '\x01');
    record.node = std::string(1000, 'n');
    record.cores = record.real_cores = set_text(scattered);
    record.gpus = set_text(scattered & CoreSet::first(256));
    record.settings = join(settings_text(pinfold_settings{.default_options = UINT_MAX}), " ");
    record.usage = {1e12, 1e12, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    record.out_of_memory = {OutOfMemory::Of::step, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    EXPECT_LT(record_line(record).size(), 1950) << count;
    EXPECT_EQ(set_in<Core>(parse_record_line(record_line(record)).cores),
              count > 2000 ? CoreSet() : scattered);
  }
}

TEST(Story, GivesNoAdviceToAJobThatWentWell) {
  EXPECT_EQ(story_of(busy_job()),
            "job 12 (10_2) ran for 1:00:00\n"
            "GPU 1: all of the cores were on the same NUMA node(s)\n"
            "CPUs: used 3.9 of 4 on average, and threads waited for one 1% of the time\n"
            "memory: peak 3000 MiB, limit 4096 MiB");
}

TEST(Story, AdvisesOnlyWhereTheFiguresSupportIt) {
  StepRecord record = busy_job();
  record.usage.waiting_seconds = 1800;
  EXPECT_THAT(story_of(record), HasSubstr("ask for more with --cpus-per-task"));
  record.usage.cpu_seconds = 3600;  // its threads crowd on one CPU, and more would not help
  EXPECT_THAT(story_of(record), testing::AllOf(HasSubstr("crowd"), Not(HasSubstr("ask for more"))));
  record.usage.memory_peak = 4096 * kMib;  // which may be page cache
  EXPECT_THAT(story_of(record), testing::EndsWith("limit 4096 MiB"));
  record.usage.memory_peak = 500 * kMib;
  EXPECT_THAT(story_of(record), HasSubstr("half as much"));
  record.end = record.start + 5;
  EXPECT_THAT(story_of(record), Not(HasSubstr(";")));
  record.usage = {};
  EXPECT_THAT(story_of(record),
              testing::EndsWith("CPUs: use unknown, waiting time unknown\nmemory: peak unknown"));
}

class CgroupFiles : public testing::Test {
 protected:
  CgroupFiles() { replace_system_root(tree_.root()); }
  ~CgroupFiles() override { replace_system_root(""); }

  void put(const std::string& path, std::string_view content) const {
    tree_.file("/sys/fs/cgroup" + path, content);
  }

 private:
  ScratchTree tree_;
};

TEST_F(CgroupFiles, TellWhoseMemoryRanOutOnV2) {
  const CgroupUsage usage(Membership("0::/scope/sFN1/step_0/slurm\n"));
  const auto shortage = [&] { return shortage_name(usage.out_of_memory().value().of); };
  EXPECT_EQ(usage.of_step(), Usage());
  EXPECT_EQ(usage.out_of_memory(), std::nullopt);

  put("/scope/sFN1/memory.max", "200\n");
  put("/scope/sFN1/step_0/user/memory.max", "100\n");
  put("/scope/sFN1/step_0/user/memory.events", "max 0\noom 0\noom_kill 1\n");
  put("/scope/sFN1/memory.events", "oom 3\n");  // of another step
  put("/scope/sFN1/memory.events.local", "oom 0\n");
  EXPECT_STREQ(shortage(), "node");
  put("/scope/sFN1/memory.events.local", "oom 1\n");
  EXPECT_STREQ(shortage(), "job");
  put("/scope/sFN1/step_0/user/memory.events.local", "oom 1\n");
  EXPECT_STREQ(shortage(), "step");
  put("/scope/sFN1/step_0/user/memory.max", "200\n");
  EXPECT_STREQ(shortage(), "job");
}

TEST_F(CgroupFiles, LeaveUnknownWhatV1LacksAndCountKillsInTasksGroups) {
  const CgroupUsage usage(Membership("3:cpuset:/\n2:memory:/slurm/uid_1/job_2/step_0\n"));
  put("/memory/slurm/uid_1/job_2/step_0/memory.limit_in_bytes", "9223372036854771712\n");
  put("/memory/slurm/uid_1/job_2/step_0/memory.max_usage_in_bytes", "70\n");
  put("/memory/slurm/uid_1/job_2/step_0/memory.oom_control", "oom_kill_disable 0\noom_kill 0\n");
  put("/memory/slurm/uid_1/job_2/step_0/task_1/memory.oom_control", "oom_kill_disable 0\noom_kill 2\n");
  EXPECT_EQ(usage.of_step(), (Usage{.memory_peak = 70, .oom_kills = 2}));
}

// Or it would tell the figures of slurmd's own cgroup.
TEST_F(CgroupFiles, SayNothingOfAStepWithoutCgroups) {
  put("/cpu.stat", "usage_usec 5\n");
  put("/system.slice/slurmd.service/cpu.stat", "usage_usec 5\n");
  EXPECT_EQ(CgroupUsage(Membership("0::/system.slice/slurmd.service\n")).of_job(), Usage());
}

}  // namespace
}  // namespace pinfold
