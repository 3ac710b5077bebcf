// What audit concludes, from made-up observations.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "command/audit/audit.h"
#include "support.h"

namespace pinfold {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::string gpus_in(std::string_view gres) {
  const Allocation allocation = allocation_in(formatted("job=1 cores=0, gres={}", gres)).value();
  if (!allocation.gres) return "unknown";
  return allocation.gres->contains("gpu") ? allocation.gres->at("gpu").list() : "none";
}

TEST(JobAnswers, HaveTheJobsShare) {
  const Allocation allocation =
      allocation_in(
          "job=12 user=1000 cpus=4 memory=90 cores=1,3, gres=gpu:a100:2(IDX:0,3),nic:1(IDX:1) step_0=cpu=2")
          .value();
  EXPECT_EQ(formatted("{} {} {}", allocation.cpus, allocation.memory_mib, allocation.cores.list()),
            "4 90 1,3");
  EXPECT_EQ(allocation.gres.value().at("nic").list(), "1");
  EXPECT_FALSE(allocation_in("job=13 user=1001"));
}

TEST(GresUsed, NamesTheGpusInUse) {
  const auto read = [](const char* text) {
    return formatted("{}: {}", gpus_in_use(text).count, gpus_in_use(text).indexes.list());
  };
  EXPECT_EQ(read("gpu:(null):2(IDX:0,3),nic:(null):1(IDX:1),"), "2: 0,3");
  EXPECT_EQ(read("shard:a:0(0/4,0/4),gpu:a:0(IDX:N/A),gpu:b:2(IDX:2-3)"), "2: 2-3");
  EXPECT_EQ(read("gpu:2,"), "2: ");
}

TEST(JobAnswers, NameGpusOnlyWhereSlurmDoes) {
  EXPECT_EQ(gpus_in("gpu:a100:1(IDX:3),gpu:h100:2(IDX:0-1)"), "0-1,3");
  EXPECT_EQ(gpus_in("shard:2(0/4,2/4)"), "1");
  EXPECT_EQ(gpus_in("mps:20(IDX:2)"), "2");
  EXPECT_EQ(gpus_in(""), "none");
  EXPECT_EQ(gpus_in("bandwidth:lustre(CNT:5)"), "none");
  EXPECT_EQ(gpus_in("gpu(CNT:1)"), "unknown");
  EXPECT_EQ(gpus_in(formatted("gpu:70(IDX:{}1)", join(std::vector<std::string>(63, "1,"), ""))), "unknown");
}

TEST(ScontrolDetails, AreReadOnlyWhereBeyondDoubt) {
  const std::string line = "  Nodes=n[1-2] CPU_IDs=2-3,6-7 Mem=90 GRES=gpu:1(IDX:3)\n";
  const Allocation allocation =
      allocation_in(fields_from_scontrol(line + "  Nodes=n3 CPU_IDs=0 Mem=1 GRES=\n", "n2", 2)).value();
  EXPECT_EQ(formatted("{} {} {}", allocation.cores.list(), allocation.memory_mib,
                      allocation.gres->at("gpu").list()),
            "1,3 90 3");
  EXPECT_EQ("", fields_from_scontrol("JobName=x\n Nodes=n1 CPU_IDs=0-7 Mem=800 GRES=\n" + line, "n1", 1));
  EXPECT_EQ("", fields_from_scontrol("JobName=x\n Nodes=n[0-4000000000] CPU_IDs=0\n", "n1", 1));
  EXPECT_EQ("",
            fields_from_scontrol(
                formatted(" Nodes=n1 CPU_IDs={}1", join(std::vector<std::string>(63, "1,"), "")), "n1", 1));
}

// The cores are 0,4 / 2,6 / 1,5 / 3,7, and each socket has a GPU.
class AuditTest : public testing::Test {
 protected:
  AuditTest() {
    add_job(1, "0", "0,4", "0");
    add_job(2, "2", "1,5", "1");
  }

  static RunningProcess process_on(const char* list, unsigned running = 0) {
    RunningProcess process{.pid = 100, .threads = {{cpus(list), 1, running}}, .affinity = cpus(list)};
    process.fence = {cpus(list), 40U << 20U, Grants{false, false}};
    return process;
  }

  void add_job(std::uint32_t id, const char* core, const char* own_cpus, const char* gpu_list) {
    const auto gpus = IdSet<unsigned>::parse(gpu_list);
    RunningProcess task = process_on(own_cpus);
    task.is_task = true;
    task.fence.devices = Grants{gpus.has(0), gpus.has(1)};
    const Allocation allocation{cores(core), 40, GresIndexes{{"gpu", gpus}}, 2};
    audit.jobs.push_back({{id, "job", {{"0", "step", true, {task}}}}, allocation});
  }

  // The first job gets both cores of its socket, and these processes beside its task.
  void add_workers(unsigned count, const char* list, unsigned running) {
    job().allocation->cores = cores("0-1");
    fence().cpus = cpus("0,2,4,6");
    for (unsigned at = 0; at < count; ++at) step().processes.push_back(process_on(list, running));
  }

  AuditedJob& job() { return audit.jobs[0]; }
  RunningStep& step() { return job().running.steps[0]; }
  Enforced& fence() { return step().processes[0].fence; }
  void give_gpus(const char* list) {
    job().allocation->gres = GresIndexes{{"gpu", IdSet<unsigned>::parse(list)}};
  }

  std::vector<std::string> codes(const char* list = "findings") const {
    const Json report = audit_report(audit, "");
    std::vector<std::string> found;
    for (const Json& each : report[list]) found.push_back(each["code"].get<std::string>());
    return found;
  }

  std::string verdicts() {
    std::vector<std::string> texts;
    for (const JudgedTask& task : judge_running_tasks(audit, job(), step()))
      texts.push_back(task.proximity.value().text());
    return join(texts, "; ");
  }

  std::string chosen(const std::string& wanted) const {
    const Json report = audit_report(audit, wanted);
    std::string ids;
    for (const Json& each : report["jobs"]) ids += each["job"].dump();
    return ids;
  }

  Audit audit{fenced_node(),
              machine_of(synthetic(2, 2, 2, true)),
              {gpu(0, cpus("0,2,4,6")), gpu(1, cpus("1,3,5,7"))}};
};

TEST_F(AuditTest, FindsNothingInRightFencesAndNamesUnknownOnes) {
  EXPECT_THAT(codes(), IsEmpty());
  EXPECT_THAT(codes("notes"), IsEmpty());
  EXPECT_EQ(audit_report(audit, "")["not_checked"].size(), 0);
  fence() = {};
  EXPECT_THAT(codes(), IsEmpty());
  EXPECT_EQ(audit_report(audit, "")["not_checked"].size(), 3);
  job().allocation.reset();
  EXPECT_EQ(audit_report(audit, "")["unknown_allocations"].dump(), "[1]");
}

TEST_F(AuditTest, FindsEachWiderFence) {
  fence() = {cpus("0,2,4"), kNoLimit, Grants{true, true}};
  EXPECT_THAT(codes(), ElementsAre("cpus-wider", "memory-wider", "devices-wider"));
}

TEST_F(AuditTest, CountsGpusWhoseOrderIsUnknown) {
  audit.gpu_order_known = false;
  give_gpus("1");
  EXPECT_THAT(codes(), IsEmpty());
  fence().devices = Grants{true, true};
  EXPECT_THAT(codes(), ElementsAre("devices-wider"));
}

TEST_F(AuditTest, CountsCoresWhoseOrderIsUnknown) {
  audit.core_order_known = false;
  job().allocation->cores = cores("1");
  EXPECT_THAT(codes(), IsEmpty());
  fence().cpus = cpus("0,2");
  EXPECT_THAT(codes(), ElementsAre("cpus-wider"));
}

TEST_F(AuditTest, GoesByTheRealCoresUnderChooseCores) {
  job().allocation->cores = cores("3");
  EXPECT_THAT(codes(), ElementsAre("cpus-wider"));
  job().pairs = parse_pairs("3>0");
  EXPECT_THAT(codes(), IsEmpty());
  EXPECT_EQ(audit_report(audit, "1")["jobs"][0]["allocated"]["real_cores"], "0");

  add_job(3, "3", "0,4", "");  // under OverSubscribe
  audit.jobs[2].pairs = job().pairs;
  EXPECT_THAT(codes(), IsEmpty());
  job().pairs.reset();
  EXPECT_THAT(codes(), IsEmpty());
  EXPECT_EQ(audit_report(audit, "1")["not_checked"].size(), 1);
  audit.jobs[2].allocation->cores = cores("0");  // as task/cgroup would give it after an early roll-back
  audit.jobs[2].pairs = CorePairs();
  EXPECT_THAT(codes(), ElementsAre("shared-cores", "shared-cores"));
}

TEST_F(AuditTest, FindsATaskThatLeftItsCpusetEvenWithoutAnAllocation) {
  job().allocation.reset();
  step().processes[0].moved_to_cpuset = "/slurm/uid_1000";
  EXPECT_THAT(codes(), ElementsAre("cpus-wider"));
}

TEST_F(AuditTest, FindsSharedCoresUnlessSlurmMayHaveMeantThem) {
  add_job(3, "4", "0,4", "");  // a stale slurmctld's core, folded back
  EXPECT_THAT(codes(), ElementsAre("shared-cores", "cpus-wider", "shared-cores"));
  audit.jobs[2].allocation->cores = cores("0");
  EXPECT_THAT(codes(), IsEmpty());
  EXPECT_THAT(codes("notes"), ElementsAre("overlapping-jobs", "overlapping-jobs"));
  audit.jobs[2].allocation.reset();
  EXPECT_THAT(codes(), IsEmpty());
  audit.config.cgroup.constrain_cores = false;
  EXPECT_THAT(codes(), ElementsAre("shared-cores", "shared-cores"));
}

TEST_F(AuditTest, FindsRemoteTasksAlsoWithoutRoot) {
  give_gpus("1");
  fence().devices = Grants{false, true};
  EXPECT_THAT(codes(), ElementsAre("remote-task"));
  fence().devices.reset();
  EXPECT_THAT(codes(), ElementsAre("remote-task"));
  give_gpus("0-1");
  EXPECT_EQ(verdicts(), "unknown");
}

TEST_F(AuditTest, JudgesATaskOrABatchScriptByItsWorstServedGpu) {
  give_gpus("0-1");
  fence().devices = Grants{true, true};
  const Json task = audit_report(audit, "1")["jobs"][0]["steps"][0]["tasks"][0];
  EXPECT_EQ(formatted("{} {} {}", task["place"].dump(), task["nearness"].dump(), task["remote_gpus"].dump()),
            R"("remote" "remote" 1)");
  step().name = "batch";
  EXPECT_EQ(audit_report(audit, "1")["jobs"][0]["steps"][0]["tres"], "cpu=2,mem=40M,node=1,gres/gpu=2");
  job().running.steps.push_back({"0", "step", true});  // as audit's own
  EXPECT_EQ(verdicts(), "remote: 1 of 2 GPUs");
  EXPECT_THAT(codes(), ElementsAre("remote-task"));
}

TEST_F(AuditTest, JudgesATaskByItsWorkers) {
  give_gpus("0-1");
  fence().devices = Grants{true, true};
  step().processes[0].affinity = cpus("0-7");
  const auto task = [&] { return audit_report(audit, "1")["jobs"][0]["steps"][0]["tasks"][0]; };
  EXPECT_EQ(task()["description"], "spread over the NUMA nodes of its 2 GPUs");
  for (const char* rank : {"0", "1"}) {
    RunningProcess worker = step().processes[0];
    worker.is_task = false;
    worker.parent = std::exchange(worker.pid, 101 + *rank);
    worker.environment.values = {{"LOCAL_RANK", rank}, {"LOCAL_WORLD_SIZE", "2"}};
    step().processes.push_back(worker);
  }
  EXPECT_EQ(verdicts(), "partial: 4 of 8 CPUs are local");
  step().processes[1].affinity = step().processes[2].affinity = cpus("0,4");
  EXPECT_EQ(task()["workers"][0]["nearness"].dump() + task()["nearness"].dump(), R"("numa""remote")");
  EXPECT_THAT(codes(), IsEmpty());
  step().processes[2].affinity = cpus("1,5");
  EXPECT_EQ(verdicts(), "numa");
}

TEST_F(AuditTest, WithoutRootGivesATaskOnlyAVerdictThatHoldsForEachGpu) {
  audit.devices[1].location.cpus = audit.devices[0].location.cpus;
  audit.locality = Locality(audit.machine, audit.devices);
  give_gpus("0-1");
  fence().devices.reset();
  EXPECT_EQ(verdicts(), "numa");
  audit.machine = machine_of(Hwloc::of_synthetic("package:1 group:2 [numa] core:4 pu:1").topology({}));
  audit.devices = {gpu(0, cpus("0-3")), gpu(1, cpus("4-7"))};
  audit.locality = Locality(audit.machine, audit.devices);
  step().processes[0].affinity = cpus("0-3");
  EXPECT_EQ(verdicts(), "unknown");
  give_gpus("1");
  EXPECT_EQ(audit_report(audit, "1")["jobs"][0]["steps"][0]["tasks"][0]["description"],
            "on its GPU's socket, but not within its NUMA node");
}

TEST_F(AuditTest, FindsNothingWhereOnlySomeCpusAreRemote) {
  step().processes[0].affinity = cpus("0,3-4");
  EXPECT_EQ(verdicts(), "partial: 2 of 3 CPUs are local");
  EXPECT_THAT(codes(), IsEmpty());
}

TEST_F(AuditTest, JudgesTasksThatShareGpusByTheirOwnWhileAllAreThere) {
  give_gpus("0-1");
  fence().devices = Grants{true, true};
  step().processes[0].tasks_on_node = 2;
  step().processes.push_back(step().processes[0]);
  EXPECT_EQ(verdicts(), "numa; remote");
  EXPECT_THAT(judge(audit).findings.at(0).text,
              testing::HasSubstr("/dev/nvidia1 (remote): Slurm gave the job no CPU"));
  step().processes[1].affinity = cpus("1");
  EXPECT_EQ(verdicts(), "numa; numa");
  step().processes.erase(step().processes.begin());
  EXPECT_EQ(verdicts(), "unknown");
}

// As slurmd lists them: the GPU's own file only once.
TEST_F(AuditTest, TakesTheFileOfAMigGpuAsPartOfEachInstance) {
  audit.jobs.pop_back();
  audit.devices = std::vector(5, audit.devices[0]);
  for (unsigned at = 1; at < 5; ++at) {
    audit.devices[at].path = formatted("/dev/nvidia-caps/nvidia-cap{}", at);
    audit.devices[at].id = {false, 240, at};
    audit.devices[at].index = at / 3;
  }
  audit.locality = Locality(audit.machine, audit.devices);
  give_gpus("1");
  fence().devices = Grants{true, false, false, true, true};
  EXPECT_THAT(codes(), IsEmpty());
  audit.gpu_order_known = false;
  EXPECT_THAT(codes(), IsEmpty());
  fence().devices = Grants(5, true);
  EXPECT_THAT(codes(), ElementsAre("devices-wider"));
}

TEST_F(AuditTest, AsksAgainOnlyAboutAJobThatIsNewRequeuedOrResized) {
  const ScratchTree tree;
  const Spool spool{tree.root(), "n1"};
  bool answers = true;
  const auto asked = [&] {
    std::string ids;
    for (AuditedJob& each : audit.jobs) each = {each.running};
    const auto ask = [&](std::span<const std::uint32_t> jobs) {
      ids += join(jobs, ",");
      JobAnswers lines;
      for (const std::uint32_t id : jobs) lines[id] = formatted("job={0} user=0 cores={0} gres=", id);
      return answers ? lines : JobAnswers();
    };
    add_answers(audit.jobs, ask, &spool);
    return ids;
  };
  EXPECT_EQ(asked(), "1,2");
  EXPECT_EQ(asked(), "");
  EXPECT_EQ(job().allocation.value().cores.list() + " " + job().user, "1 root");
  add_job(3, "1", "2,6", "");
  ++job().running.first_stepd_start;
  EXPECT_EQ(asked(), "1,3");
  fence().memory = 20U << 20U;
  answers = false;
  EXPECT_EQ(asked(), "1");
  EXPECT_TRUE(!job().allocation && audit.jobs[1].allocation);
  answers = true;
  EXPECT_EQ(asked(), "1");
  audit.jobs.pop_back();
  EXPECT_EQ(asked(), "");
  EXPECT_THAT(read_file(spool.path("notes")), testing::Not(testing::HasSubstr("job=3")));
}

TEST_F(AuditTest, FindsWhatOutlivedItsStep) {
  step().has_stepd = false;
  EXPECT_THAT(codes(), ElementsAre("leftover-processes"));
  step().processes.clear();
  EXPECT_THAT(codes(), ElementsAre("leftover-cgroup"));
}

TEST_F(AuditTest, NotesRunningThreadsThatOutnumberTheirCpus) {
  add_workers(1, "2", 1);
  EXPECT_THAT(codes("notes"), IsEmpty());
  add_workers(1, "2", 1);
  EXPECT_THAT(codes("notes"), ElementsAre("crowded-cpus"));
  EXPECT_THAT(codes(), IsEmpty());
}

TEST_F(AuditTest, NotesSleepingWorkersOnlyBesideCoresThatTheyMayNotUse) {
  add_workers(4, "0", 0);
  EXPECT_THAT(codes("notes"), ElementsAre("crowded-cpus"));
  fence().cpus = cpus("0,4");
  EXPECT_THAT(codes("notes"), IsEmpty());
}

TEST_F(AuditTest, NotesMemoryOnAnotherNumaNode) {
  step().memory = {{0, 1000U << 20U}, {1, 100U << 20U}};
  EXPECT_THAT(codes("notes"), IsEmpty());
  step().memory[0] = 100U << 20U;
  EXPECT_THAT(codes("notes"), ElementsAre("remote-memory"));
}

// As on Grace: nodes 2 and 3 are the memory of each socket's GPU, and node 4 has neither memory nor CPUs.
TEST_F(AuditTest, CallsNoMemoryOfAGpuRemote) {
  Topology topology = audit.machine.topology();
  topology.numa_nodes.push_back({2, cpus("0,2,4,6")});
  topology.numa_nodes.push_back({3, cpus("1,3,5,7")});
  topology.numa_nodes.push_back({4, {}});
  audit.machine = machine_of(topology);
  step().memory = {{0, 10U << 20U}, {2, 100U << 20U}, {3, 500U << 20U}, {4, 0}};
  EXPECT_THAT(codes("notes"), IsEmpty());
  step().memory[1] = 400U << 20U;
  EXPECT_EQ(audit_report(audit, "")["notes"][0]["text"],
            "step 1.0 has 400 of its 1010 MiB on NUMA node 1, away from its CPUs 0,4");
}

TEST_F(AuditTest, NotesAnOutsiderForTheJobWhoseCpuItTakes) {
  audit.outsiders = {{7, "miner", "root", cpus("5")}};
  EXPECT_EQ(audit_report(audit, "1")["notes"].size(), 0);
  EXPECT_EQ(audit_report(audit, "2")["notes"][0]["code"], "outside-process");
}

TEST_F(AuditTest, ChoosesJobsAsSlurmNamesThem) {
  audit.jobs[0].answer = "job=1 alias=9_1";
  audit.jobs[1].answer = "job=2 alias=9_10";
  EXPECT_EQ(chosen("9_1"), "1");
  EXPECT_EQ(chosen("2"), "2");
  EXPECT_EQ(chosen("9"), "12");
  EXPECT_EQ(error_of([&] { chosen("9_2"); }),
            "job 9_2 has nothing running on this node. If it has ended, try 'pinfold report --job 9_2'");
  audit.jobs[0].answer = "alias=2_0";
  EXPECT_EQ(chosen("2"), "12");
}

TEST(Printable, EscapesWhatCouldDriveATerminalAndNothingElse) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), R"(a\x1b[2J\x0a\x7f)");
  EXPECT_EQ(printable("\x9b \xc2\x9b"), R"(\x9b \xc2\x9b)");
  EXPECT_EQ(printable(formatted("a{}b", "\xe2\x80" + std::string("\xae"))), R"(a\xe2\x80\xaeb)");
  EXPECT_EQ(printable("\xc0\x9b \xe0\x82\x9b \xed\xa0\x80 caf\xe9"),
            R"(\xc0\x9b \xe0\x82\x9b \xed\xa0\x80 caf\xe9)");
  EXPECT_EQ(printable("ünï ě 節点 🙂"), "ünï ě 節点 🙂");
}

}  // namespace
}  // namespace pinfold
