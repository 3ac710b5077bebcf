// What audit reads from /proc and the cgroups, on a made-up tree.
#include <gtest/gtest.h>

#include "busy_node.h"
#include "command/jobs/leftovers.h"

namespace pinfold {
namespace {

class JobSearchTest : public testing::Test {
 protected:
  std::vector<RunningJob> observe() const {
    return observe_jobs(search_jobs(node.cgroup_root(), "n1"), node.cgroup_root(), {});
  }

  static std::string leftovers_under(const char* proctrack) {
    ConfiguredNode configured;
    configured.node = "n1";
    configured.cgroup.add({"", 0, {{"CgroupMountpoint", "/cgroup"}}});
    configured.slurm.add({"", 0, {{"ProctrackType", proctrack}}});
    std::string text;
    for (const Leftover& each : find_leftovers(configured)) {
      text += formatted("{}.{}: {}", each.job.value_or(0), each.step, join(each.pids, ","));
    }
    return text;
  }

  BusyNode node;
};

TEST_F(JobSearchTest, ReadsEveryThreadAndChildOfATask) {
  MadeUpProcess task = node.add_step(7, "0", "0-3");
  task.name = "a) R 1 (b";
  task.threads = {"0", "1", "1"};
  MadeUpProcess child = task;
  child.parent = node.add_process(task);
  child.threads = {"1"};
  child.state = 'R';
  node.add_process(child);

  const RunningStep step = observe().at(0).steps.at(0);
  ASSERT_EQ(step.processes.size(), 2);
  const RunningProcess& first = step.processes[0];
  EXPECT_EQ(first.name, task.name);
  EXPECT_TRUE(first.is_task && first.has_children && !step.processes[1].is_task);
  EXPECT_EQ(
      formatted("{} {} {}", first.affinity.list(), first.fence.cpus->list(), *first.fence.memory >> 20U),
      "0-1 0-3 40");
  const ThreadGroup on_cpu_1 = threads_by_affinity(step).at(1);
  EXPECT_EQ(formatted("{} {} {}", on_cpu_1.cpus.list(), on_cpu_1.count, on_cpu_1.running), "1 3 1");
  EXPECT_EQ(step.memory, (BytesByNumaNode{{0, 3U << 20U}, {1, 1U << 20U}}));
}

TEST_F(JobSearchTest, CountsReclaimOnlyWhileTheJobIsAtItsLimit) {
  const MadeUpProcess task = node.add_step(7, "0", "0");
  node.add_process(task);
  const std::string limited = "/cgroup" + parent_of(task.group);
  node.tree.file(limited + "/memory.events", "low 0\nhigh 0\nmax 12\noom 0\n");
  node.tree.file(limited + "/memory.current", "41000000\n");
  EXPECT_EQ(observe().at(0).steps.at(0).reclaims_at_limit, 12);
  node.tree.file(limited + "/memory.current", "20000000\n");
  EXPECT_EQ(observe().at(0).steps.at(0).reclaims_at_limit, 0);
}

TEST_F(JobSearchTest, TakesNoUsersProcessForASlurmstepd) {
  const MadeUpProcess task = node.add_step(7, "0", "0");
  MadeUpProcess impostor = task;
  impostor.name = "slurmstepd";
  impostor.parent = 1;
  const pid_t pid = node.add_process(impostor);
  node.tree.file(formatted("/proc/{}/cmdline", pid), "slurmstepd: [7.0]");
  EXPECT_EQ(leftovers_under("proctrack/cgroup"), "");

  node.end_process(task.parent);
  EXPECT_EQ(leftovers_under("proctrack/cgroup"), formatted("7.0: {}", pid));
  EXPECT_EQ(leftovers_under("proctrack/linuxproc"), "");
}

TEST_F(JobSearchTest, KnowsADaemonByItsUserAndItsExecutable) {
  const auto is_daemon = [&](const char* name, const char* program, uid_t user = 0) {
    return read_process(node.add_process({.name = name, .user = user, .program = program}))
        .value()
        .is_daemon(name);
  };
  EXPECT_TRUE(is_daemon("slurmstepd", "/opt/slurm/sbin/slurmstepd"));
  EXPECT_TRUE(is_daemon("slurmstepd", "/usr/sbin/slurmstepd;65a1b2c3 (deleted)"));
  EXPECT_TRUE(is_daemon("slurmd", "/usr/sbin/slurmd-wlm (deleted)"));
  EXPECT_FALSE(is_daemon("slurmstepd", "/usr/bin/sudo"));
  EXPECT_FALSE(is_daemon("slurmstepd", "/usr/sbin/slurmstepd", 1000));
  EXPECT_FALSE(is_daemon("slurmd", "/usr/sbin/slurmdbd"));

  const pid_t impostor = node.add_process({.name = "slurmstepd", .user = 0, .program = "/usr/bin/sudo"});
  node.tree.file(formatted("/proc/{}/cmdline", impostor), "slurmstepd: [7.0]");
  EXPECT_EQ(observe().size(), 0);
}

TEST_F(JobSearchTest, PassesOverAProcessThatEndsDuringTheAuditOrHasNotStarted) {
  MadeUpProcess task = node.add_step(7, "0", "0");
  const pid_t living = node.add_process(task);
  const pid_t ending = node.add_process(task);
  task.name = "slurmstepd";
  task.flags = 0x40;
  node.add_process(task);
  const JobSearch search = search_jobs(node.cgroup_root(), "n1");
  task.flags = 0x4;
  node.tree.file(formatted("/proc/{}/stat", ending),
                 read_file(formatted("{}/proc/{}/stat", node.tree.root(), node.add_process(task))));
  node.tree.file(formatted("/proc/{}/cgroup", ending), "0::/\n");

  const RunningStep step = observe_jobs(search, node.cgroup_root(), {}).at(0).steps.at(0);
  ASSERT_EQ(step.processes.size(), 1);
  EXPECT_EQ(step.processes[0].pid, living);
}

TEST_F(JobSearchTest, ReadsTheFenceOfALivingThreadOnceTheFirstHasExited) {
  MadeUpProcess task = node.add_step(7, "0", "0");
  task.threads = {"0", "0"};
  const pid_t pid = node.add_process(task);
  const std::string zombie =
      read_file(formatted("{}/proc/{}/stat", node.tree.root(),
                          node.add_process({.threads = task.threads, .state = 'Z', .flags = 0x4})));
  for (const std::string& first : {formatted("/proc/{}", pid), formatted("/proc/{0}/task/{0}", pid)}) {
    node.tree.file(first + "/stat", zombie);
    node.tree.file(first + "/cgroup", "0::/\n");
  }
  node.tree.file(formatted("/proc/{}/task/{}/cgroup", pid, pid + 1), "0::" + task.group);
  EXPECT_EQ(observe().at(0).steps.at(0).processes.at(0).fence.memory, 40U << 20U);
}

TEST_F(JobSearchTest, CallsNothingLeftOverWhereSlurmstepdIsHiddenOrHasAnotherTitle) {
  const MadeUpProcess task = node.add_step(7, "0", "0");
  node.add_process(task);
  node.tree.file(formatted("/proc/{}/cmdline", task.parent), "/usr/sbin/slurmstepd");
  EXPECT_EQ(leftovers_under("proctrack/cgroup"), "");

  node.end_process(task.parent);
  node.end_process(1);
  EXPECT_EQ(leftovers_under("proctrack/cgroup"), "");
  EXPECT_TRUE(observe().at(0).steps.at(0).processes.at(0).is_task);
}

TEST_F(JobSearchTest, TakesNoEmptyFreezerGroupForAJob) {
  node.tree.file("/cgroup/freezer/slurm/uid_1000/job_1/cgroup.procs", "");
  node.tree.file("/cgroup/freezer/slurm/uid_1000/job_2/cgroup.procs", "1\n");
  node.tree.file("/cgroup/freezer/slurm/uid_1000/job_3/step_0/cgroup.procs", "");
  node.tree.file("/cgroup/freezer/slurm/uid_1000/job_4/cgroup.procs", "");
  node.tree.file("/cgroup/cpuset/slurm/uid_1000/job_4/cgroup.procs", "");

  std::vector<std::string> found;
  for (const auto& [name, job] : search_jobs(node.cgroup_root(), "n1").jobs) found.push_back(name);
  EXPECT_EQ(join(found, " "), "job_2 job_3 job_4");
}

}  // namespace
}  // namespace pinfold
