// choose-cores, through whole steps. Cores 0 and 1 are beside GPUs 0 and 1, and cores 2 and 3 beside the
// others.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "fake_slurm.h"
#include "fence/masks.h"
#include "spool/core_file.h"
#include "system/job_cgroups.h"

namespace pinfold {
namespace {

using testing::HasSubstr;
using testing::Not;

class ChooseCores : public testing::TestWithParam<bool> {
 protected:
  ChooseCores() {
    slurm.v2_scope = "/system.slice/slurmstepd.scope";
    if (!slurm.kernel.v1) slurm.kernel.make_group(PINFOLD_CPUSET, slurm.v2_scope);
    slurm.node.settings.core_choice = PINFOLD_CORES_NODE;
  }

  void restart(pinfold_core_choice setting) {
    slurm.node.settings.core_choice = setting;
    slurm.start_slurmd();
  }

  // The real cores that slurmd shows to task/affinity, where a user names CPUs.
  static std::string look_up(unsigned job, const char* abstract) {
    std::vector<unsigned> numbers;
    for (const Core core : cores(abstract)) numbers.push_back(number(core));
    pinfold_daemon_look_up(job, numbers.data(), numbers.size());
    return join(numbers, ",");
  }

  // The CPUs of each task of a step whose masks task/affinity has made for the cores in `shown`.
  std::string bind(const char* masks, const char* shown = "-") {
    slurm.step.tasks = static_cast<unsigned>(split(masks, ",").size());
    slurm.step.cpu_bind = masks;
    if (slurm.step.cpu_bind_kind == PINFOLD_UNBOUND) slurm.step.cpu_bind_kind = PINFOLD_BIND_MASKS;
    if (shown != nullptr) slurm.job_variables[PINFOLD_MASK_CORES_VARIABLE] = shown;
    std::vector<std::string> tasks = slurm.launch();
    for (std::string& task : tasks) task = task.substr(5, task.find(' ') - 5);
    leave_cgroups(getpid());
    for (unsigned task = 0; task < slurm.step.tasks; ++task) leave_cgroups(FakeSlurm::pid_of(task));
    return join(tasks, " ");
  }

  // Starts a step that keeps a process, and returns the real cores of its task.
  std::string run_step(unsigned job, const char* abstract, const GpuList& gpus,
                       const CoreSet& bound_to = {}) {
    group_ = formatted("/slurm/uid_1000/job_{}", job);
    step_id_ = std::to_string(reuses_cgroups ? 0 : next_pid_);
    mask_ = machine_.cpus_of(bound_to).mask();
    slurm.step.job_id = job;
    slurm.step.id = step_id_.c_str();
    slurm.step.v1_job_cgroup = group_.c_str();
    slurm.step.job_cores = slurm.step.step_cores = abstract;
    slurm.step.cpu_bind_kind = bound_to.empty() ? PINFOLD_UNBOUND : PINFOLD_BIND_MASKS;
    slurm.step.cpu_bind = bound_to.empty() ? nullptr : mask_.c_str();
    slurm.job_gpus = slurm.step_gpus = gpus;
    slurm.kernel.set_affinity(getpid(), cpus("0-7"));
    const bool is_extern = slurm.step.kind == PINFOLD_EXTERN;
    if (slurm.launch().empty() && !is_extern) return "refused";
    const pid_t pid = pids_.emplace(job, next_pid_++)->second;
    slurm.kernel.fork(is_extern ? getpid() : FakeSlurm::pid_of(0), pid);
    if (is_extern) slurm.kernel.move(pid, PINFOLD_CPUSET, slurm.step_group());
    leave_cgroups(getpid());
    leave_cgroups(FakeSlurm::pid_of(0));
    return machine_.cores_of(slurm.kernel.affinity(pid)).list();
  }

  std::string run(unsigned job, const char* abstract, const GpuList& gpus = {}) {
    if (pinfold_daemon_maps_cores()) slurm.job_variables[PINFOLD_MASK_CORES_VARIABLE] = "-";
    return run_step(job, abstract, gpus, cores(abstract));
  }

  // Its cgroups stay, as after a killed slurmstepd.
  void end(unsigned job) {
    for (const auto& [owner, pid] : pids_) {
      if (owner == job) leave_cgroups(pid);
    }
  }

  void leave_cgroups(pid_t pid) {
    for (const pinfold_controller each : {PINFOLD_CPUSET, PINFOLD_MEMORY, PINFOLD_DEVICES})
      slurm.kernel.move(pid, each, "");
  }

  CoreLedger ledger() const { return read_running_ledger(spool).value_or(CoreLedger()); }

  std::string pairs_of(unsigned job) const {
    for (const JobCores& each : ledger().jobs) {
      if (each.job_id == job) return pairs_text(each.pairs);
    }
    return "none";
  }

  FakeSlurm slurm{GetParam()};
  const Spool spool{slurm.node.spool_dir, "n1"};
  bool reuses_cgroups = false;

 private:
  const Machine machine_ = machine_of(synthetic(2, 2, 2, true));
  std::string group_;
  std::string step_id_;
  std::string mask_;
  std::multimap<unsigned, pid_t> pids_;
  pid_t next_pid_ = 6'000'000;
};

TEST_P(ChooseCores, PutsJobsBesideTheirGpusAndSaysSo) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  EXPECT_EQ(run(2, "1", {3}), "3");
  EXPECT_EQ(run(3, "2-3", {0}), "0-1");
  EXPECT_THAT(slurm.log, HasSubstr("job 1: cores 2 in place of 0, CPUs 1,5"));
  EXPECT_THAT(slurm.log, Not(HasSubstr("warning")));
  EXPECT_EQ(pairs_of(3), "2-3>0");
  EXPECT_EQ(slurm.spank_cores, "0-1 0-1");
  EXPECT_EQ(ledger().jobs.size(), 3);
}

TEST_P(ChooseCores, WithOffAStepReadsNeitherTheMapNorOtherJobs) {
  restart(PINFOLD_CORES_OFF);
  EXPECT_EQ(run(1, "1", {2}), "1");
  slurm.kernel.saboteur = {};
  EXPECT_EQ(run(2, "0", {3}), "0");
  EXPECT_THAT(slurm.kernel.saboteur.calls,
              testing::Each(testing::AllOf(Not(HasSubstr("job_1")), Not(HasSubstr(".cores")))));
  EXPECT_TRUE(ledger().roll_back_is_safe());
}

TEST_P(ChooseCores, StaysInsideSocketsWhereSlurmctldsCountsMatter) {
  for (bool* parameter : {&slurm.node.schedules_sockets, &slurm.node.enforces_binding_by_default}) {
    *parameter = true;
    slurm.start_slurmd();
    EXPECT_EQ(run(1, "0", {2}), "0");
    EXPECT_EQ(ledger().in_effect, CoreChoice::socket);
    *parameter = false;
    end(1);
  }
  EXPECT_THAT(slurm.log, HasSubstr("warning: choose-cores=node acts as socket: under CR_Socket"));
}

TEST_P(ChooseCores, WarnsAJobThatEnforcesBindingOnCoresThatWereLent) {
  slurm.gres_records = {{"gpu", "0-1", 2, false}, {"gpu", "2-3", 2, false}};
  slurm.gres_flag = PINFOLD_ENFORCE_BINDING;
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0-1", {2, 3}), "2-3");
  EXPECT_EQ(slurm.kernel.user_stderr, "");
  EXPECT_EQ(run(2, "2", {3}), "0");
  EXPECT_THAT(slurm.kernel.user_stderr, HasSubstr("enforce-binding is not met"));
}

TEST_P(ChooseCores, MakesNoSwapWithoutConstrainCoresOrWhileAJobHasNoCpuset) {
  slurm.node.cgroup.constrain_cores = false;
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "2", {}), "2");
  EXPECT_THAT(ledger().restriction, HasSubstr("ConstrainCores"));
  slurm.node.cgroup.constrain_cores = true;
  slurm.start_slurmd();
  EXPECT_EQ(run(2, "0", {2}), "0");
  EXPECT_THAT(ledger().doubt, HasSubstr("job_1 runs without a cpuset"));
  end(1);
  EXPECT_EQ(run(3, "1", {3}), "2");
}

TEST_P(ChooseCores, MakesNoSwapWhereItCouldNotBeSafe) {
  const auto restriction = [&] {
    slurm.start_slurmd();
    EXPECT_EQ(run(1, "0", {2}), "0");
    end(1);
    return ledger().restriction;
  };
  slurm.kernel.keeps_records = false;
  EXPECT_THAT(restriction(), HasSubstr("extended attributes"));
  slurm.node.runs_affinity_first = true;
  EXPECT_THAT(restriction(), HasSubstr("task/affinity comes first"));
  slurm.node.runs_affinity_first = false;
  slurm.node.sockets = 8;
  slurm.node.cores_per_socket = slurm.node.threads_per_core = 1;
  EXPECT_THAT(restriction(), HasSubstr("node line"));
}

TEST_P(ChooseCores, AJobKeepsItsCoresWhileItHasAProcessAndMayLoseThemBetweenSteps) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  EXPECT_EQ(run(2, "1", {3}), "3");
  EXPECT_EQ(run(1, "0", {2}), "2");
  const std::string abandoned = slurm.kernel.directory(PINFOLD_CPUSET, slurm.step_group()) + "/cpuset.cpus";
  end(1);
  end(2);
  EXPECT_EQ(run(3, "1", {3}), "2");
  EXPECT_EQ(run(1, "0", {2}), "3");
  if (slurm.kernel.v1) {
    EXPECT_EQ(slurm.kernel.get(abandoned), "");
  }
}

TEST_P(ChooseCores, JobsThatShareAnAbstractCoreShareItsRealOne) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  EXPECT_EQ(run(2, "0-1", {0}), "0,2");
  EXPECT_EQ(run(3, "2-3", {1}), "1,3");
}

TEST_P(ChooseCores, OffHonoursTheMapAndWorksBackToTheIdentity) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  restart(PINFOLD_CORES_OFF);
  EXPECT_EQ(run(1, "0", {2}), "2");
  EXPECT_EQ(run(2, "2", {3}), "0");
  EXPECT_EQ(run(3, "1", {3}), "1");
  end(1);
  EXPECT_FALSE(ledger().roll_back_is_safe());
  end(2);
  EXPECT_TRUE(ledger().roll_back_is_safe());
  EXPECT_EQ(run(1, "0", {2}), "0");
  EXPECT_EQ(run(2, "2", {3}), "2");
  EXPECT_TRUE(has_identity_mark(spool));
}

TEST_P(ChooseCores, AWholeNodeKeepsTheIdentityBesideASuspendedJobAndConstrainsNone) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  EXPECT_EQ(run(2, "0-3", {2}), "0-3");
  EXPECT_EQ(pairs_of(2), "0-3>0");
  slurm.step.step_cores = "0";
  slurm.step.asked_cpu_bind = "mask_cpu:";
  EXPECT_EQ(bind("0x10", "0>0,1>1,2>2,3>3"), "4");
  slurm.step.asked_cpu_bind = nullptr;
  EXPECT_EQ(run(3, "1", {3}), "3");
  EXPECT_EQ(run(1, "0", {2}), "2");
  EXPECT_EQ(slurm.kernel.user_stderr, "");
}

TEST_P(ChooseCores, ALaunchThatNeverGetsAStepLeavesNothing) {
  slurm.start_slurmd();
  slurm.kernel.saboteur = {};
  pinfold_daemon_launch(&slurm.node, 4);
  EXPECT_EQ(look_up(1, "0-1"), "0,1");
  EXPECT_THAT(slurm.kernel.saboteur.calls,
              testing::Each(testing::AllOf(Not(HasSubstr("write")), Not(HasSubstr("lock")))));
  EXPECT_EQ(run(2, "0-1", {2, 3}), "2-3");
}

TEST_P(ChooseCores, SlurmdLooksUpOnlyAJobThatRuns) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  EXPECT_EQ(look_up(1, "0"), "2");
  EXPECT_EQ(look_up(2, "0"), "0");
  EXPECT_EQ(look_up(1, "1"), "1");
  end(1);
  EXPECT_EQ(look_up(1, "0"), "0");
}

TEST_P(ChooseCores, MasksMoveThreadByThreadAndNeverWiden) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0-1", {2, 3}), "2-3");
  slurm.node.settings.no_pairing = true;
  EXPECT_EQ(bind("0x1,0x4"), "1 3");
  EXPECT_EQ(bind("0x10,0x1,0x44"), "5 1 3,7");
  slurm.step.step_cores = "1";
  EXPECT_EQ(bind("0x55"), "3,7");
  EXPECT_EQ(slurm.spank_cores, "2-3 3");
  EXPECT_EQ(slurm.kernel.user_stderr, "");
  EXPECT_FALSE(slurm.job_variables.contains(PINFOLD_MASK_CORES_VARIABLE));
}

TEST_P(ChooseCores, SlurmChoosesDevicesByTheTranslatedMasks) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0-1", {2, 3}), "2-3");
  slurm.step.device_bind = "gres/gpu:per_task:1";
  slurm.task_gpus = {{2}, {3}};
  EXPECT_EQ(bind("0x11,0x44"), "1,5 3,7");
  EXPECT_EQ(parse_masks(PINFOLD_BIND_MASKS, join(slurm.device_masks, ",")),
            (std::vector{cpus("1,5"), cpus("3,7")}));
}

TEST_P(ChooseCores, AUsersOwnCpusStayIfSlurmdShowedTheRealCoresAndElseMoveWithAWarning) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0-1", {2, 3}), "2-3");
  slurm.step.cpu_bind_kind = PINFOLD_BIND_CPUS;
  slurm.step.asked_cpu_bind = "map_cpu:";
  EXPECT_EQ(bind("6,0x4"), "7 5");
  EXPECT_THAT(slurm.kernel.user_stderr, HasSubstr("the CPUs in --cpu-bind were moved with the step"));
  slurm.kernel.user_stderr.clear();
  slurm.step.cpu_bind_kind = PINFOLD_BIND_MASKS;
  EXPECT_EQ(bind("0x80,0x20", "0>2,1>3"), "7 5");
  EXPECT_EQ(slurm.kernel.user_stderr, "");
  EXPECT_EQ(bind("0x80,0x20", "0>3,1>2"), "5 7");  // the job had no process, and has chosen again
}

TEST_P(ChooseCores, UnmarkedMasksAreKeptIfTheyFitAndElseDealtAgain) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0-1", {2, 3}), "2-3");
  slurm.node.settings.no_pairing = true;
  EXPECT_EQ(bind("0x80,0x2", nullptr), "7 1");
  EXPECT_EQ(bind("0x11,0x44", nullptr), "1,5 3,7");
  EXPECT_EQ(bind("0x11,0x44", "no pairs"), "1,5 3,7");
}

TEST_P(ChooseCores, StepsInAUserNamespaceFollowTheExternStepAndOutliveIt) {
  slurm.start_slurmd();
  slurm.step.kind = PINFOLD_EXTERN;
  EXPECT_EQ(run_step(1, "0", {2}), "2");
  const std::string extern_step = slurm.kernel.directory(PINFOLD_CPUSET, slurm.step_group());
  slurm.step.kind = PINFOLD_TASKS;
  slurm.step.in_job_namespace = slurm.kernel.in_user_namespace = true;
  EXPECT_EQ(run(1, "0", {2}), "2");
  const auto lock = lock_ledger(spool, {});
  slurm.kernel.remove("/spool/pinfold-n1.cores");
  EXPECT_EQ(run(1, "0", {2}), "2");

  slurm.step.in_job_namespace = slurm.kernel.in_user_namespace = false;
  std::filesystem::remove_all(slurm.kernel.root() + (slurm.kernel.v1 ? extern_step : parent_of(extern_step)));
  EXPECT_EQ(run(2, "2", {3}), "0");
}

TEST_P(ChooseCores, KeepsOffTheCoresOfJobsFromBeforeAndOfTaskCgroup) {
  restart(PINFOLD_CORES_OFF);
  EXPECT_EQ(run(1, "2"), "2");
  slurm.kernel.records.clear();  // as under task/cgroup
  EXPECT_EQ(run(2, "3"), "3");
  restart(PINFOLD_CORES_NODE);
  EXPECT_EQ(run(3, "1", {2}), "0");
  EXPECT_EQ(run(1, "2"), "2");
}

TEST_P(ChooseCores, KeepsNewJobsOffACoreThatAnEarlyRollBackGaveToTwo) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  draft_identity_mark(spool);
  place_identity_mark(spool);
  EXPECT_EQ(run_step(2, "2", {}), "2");  // as task/cgroup would
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  EXPECT_EQ(run(2, "2"), "2");
  EXPECT_EQ(run(3, "1-3"), "0-1,3");  // in place of job 2, which is suspended
}

TEST_P(ChooseCores, RebuildsALostOrTornMapFromTheCgroups) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  slurm.kernel.put("/spool/pinfold-n1.cores", slurm.kernel.get("/spool/pinfold-n1.cores").substr(0, 90));
  EXPECT_EQ(run(2, "2", {3}), "3");
  for (const std::string& name : list_directory(spool.directory)) slurm.kernel.remove("/spool/" + name);
  slurm.step.kind = PINFOLD_EXTERN;
  EXPECT_EQ(run_step(3, "3", {0}), "0");
  EXPECT_EQ(run_step(1, "0", {2}), "2");
}

TEST_P(ChooseCores, MakesNoSwapWhileARecordAndItsCpusetDisagree) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {0}), "0");
  slurm.kernel.set_cpus(parent_of(slurm.kernel.v1 ? slurm.step_group() : parent_of(slurm.step_group())),
                        "1,5");
  EXPECT_EQ(run(2, "1", {2}), "1");
  EXPECT_THAT(ledger().doubt, HasSubstr("job 1 has other CPUs"));
}

TEST_P(ChooseCores, TheExternAndTheBatchStepGetOneChoiceInEitherOrder) {
  slurm.start_slurmd();
  slurm.step.kind = PINFOLD_EXTERN;
  EXPECT_EQ(run_step(1, "0", {2}), "2");
  slurm.step.kind = PINFOLD_BATCH;
  EXPECT_EQ(run(2, "1", {3}), "3");
  EXPECT_EQ(run(1, "0", {2}), "2");
  slurm.step.kind = PINFOLD_EXTERN;
  EXPECT_EQ(run_step(2, "1", {3}), "3");
}

// The fake's slurmstepd has this process's id, which on v1 seems dead until /proc shows it.
TEST_P(ChooseCores, AStalledStepHoldsItsCoresBeforeItHasACpusetOrATask) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  end(1);
  if (slurm.kernel.v1) {
    slurm.kernel.put(formatted("/proc/{}/stat", getpid()),
                     "1 (slurmstepd) T 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 5 0");
  } else {
    slurm.kernel.move(99, PINFOLD_CPUSET, parent_of(slurm.step_group()) + "/slurm");
  }
  EXPECT_EQ(run(2, "1", {3}), "3");
}

TEST_P(ChooseCores, TheRecordsCountWhereTheLedgerIsWrong) {
  slurm.start_slurmd();
  const CoreLedger stale = ledger();
  EXPECT_EQ(run(2, "1", {3}), "2");
  write_ledger(spool, stale);  // as by a writer that had been stopped
  EXPECT_EQ(run(1, "0", {2}), "3");
}

TEST_P(ChooseCores, AStoppedHolderOfTheLockFailsNoJob) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  const auto lock = lock_ledger(spool, {});
  EXPECT_EQ(run(2, "2", {3}), "0");
  EXPECT_THAT(slurm.log, HasSubstr("warning: the map of cores stays as it is: cannot lock"));
  EXPECT_EQ(pairs_of(2), "2>0");
}

// Jobs 1 and 2 are both on core 2, after a roll-back that came too early. Job 3 takes job 2's abstract core.
TEST_P(ChooseCores, AJobThatMustLeaveADisputedCoreGetsNoReservedOrOfflineOne) {
  slurm.node.reserved_threads = "0-1";
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "1", {2}), "2");
  draft_identity_mark(spool);
  place_identity_mark(spool);
  EXPECT_EQ(run_step(2, "2", {}), "2");
  restart(PINFOLD_CORES_OFF);
  remove_identity_mark(spool);
  slurm.kernel.set_online(cpus("0-1,3-5,7"));
  EXPECT_EQ(run(3, "2"), "3");
  EXPECT_EQ(slurm.drain_reason, "");
}

TEST_P(ChooseCores, ARequeuedJobIsChosenForAgain) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  end(1);
  EXPECT_EQ(run(1, "3", {0}), "0");
  end(1);
  EXPECT_EQ(run(1, "3", {2}), "2");
}

TEST_P(ChooseCores, ReservedAndEfficiencyCoresKeepTheIdentity) {
  slurm.node.reserved_threads = "4-5";
  slurm.kernel.put("/sys/devices/cpu_atom/cpus", "3,7");
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "1", {2}), "0");
  EXPECT_EQ(run(2, "3", {0}), "3");
  for (unsigned cpu = 0; cpu < 8; ++cpu) {
    slurm.kernel.put(formatted("/sys/devices/system/cpu/cpu{}/cpu_capacity", cpu),
                     cpu % 4 == 0 ? "718" : std::to_string(1017 + cpu));
  }
  slurm.start_slurmd();
  EXPECT_EQ(ledger().movable.list(), "1");
}

TEST_P(ChooseCores, GivesNoJobACoreThatIsOfflineOrWithheld) {
  slurm.start_slurmd();
  slurm.kernel.set_online(cpus("0,2-7"));
  if (!slurm.kernel.v1) slurm.kernel.set_cpus("/system.slice", "0-2,4-6");
  EXPECT_EQ(run(1, "0", {2}), slurm.kernel.v1 ? "3" : "0");
  EXPECT_EQ(slurm.drain_reason, "");
}

TEST_P(ChooseCores, CoreSpecAndAStaleGeometryKeepTheIdentity) {
  slurm.start_slurmd();
  slurm.step.own_core_spec = true;
  EXPECT_EQ(run(1, "0", {2}), "0");
  slurm.step.own_core_spec = false;
  slurm.step.slurmctld_cores = 8;
  EXPECT_EQ(run_step(2, "1", {3}), "1");
}

TEST_P(ChooseCores, AStepWithoutAnAllocationPassesThroughAndHoldsNothing) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "2", {0}), "0");
  slurm.step.has_no_allocation = true;
  EXPECT_EQ(run_step(9, "0", {}), "0");
  slurm.step.has_no_allocation = false;
  EXPECT_EQ(run(2, "0", {2}), "2");
  EXPECT_EQ(ledger().jobs.size(), 2);
}

TEST_P(ChooseCores, NoFailingCallPutsAJobOnAnothersCore) {
  slurm.start_slurmd();
  EXPECT_EQ(run(1, "0", {2}), "2");
  reuses_cgroups = true;
  const auto run_spoiled = [&](std::size_t victim) {
    slurm.kernel.remove("/spool/pinfold-n1.cores");
    slurm.kernel.saboteur = {victim, Mishap::fails, {}};
    std::string real = run_step(2, "2", {3});
    end(2);
    return real;
  };
  EXPECT_EQ(run_spoiled(SIZE_MAX), "3");
  const std::vector<std::string> calls = slurm.kernel.saboteur.calls;
  std::set<std::string> outcomes;
  for (std::size_t victim = 0; !calls.at(victim).starts_with("write /sys"); ++victim)
    outcomes.insert(run_spoiled(victim));
  EXPECT_THAT(outcomes, testing::ElementsAre("0", "3", "refused"));
}

INSTANTIATE_TEST_SUITE_P(OnV2AndV1, ChooseCores, testing::Bool());

}  // namespace
}  // namespace pinfold
