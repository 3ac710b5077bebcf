#include "follow/follower.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/files.h"
#include "follow/process_tree.h"
#include "system/affinity.h"

namespace pinfold {
namespace {

constexpr long kPidfdOpen = 434;  // on every architecture; older headers lack it

// Takes the follower out of reach of the terminal and of scancel --signal, and leaves it none of the task's
// pipes.
void detach(bool keeps_standard_error) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  setsid();
  prctl(PR_SET_NAME, kFollowerName);
  [[maybe_unused]] const int failed = chdir("/");
  for (const std::string& name : list_directory("/proc/self/fd")) {
    const int descriptor = to_number<int>(name).value_or(-1);
    if (descriptor != STDERR_FILENO || !keeps_standard_error) close(descriptor);
  }
}

// Slurm waits a second for any process that outlives the task, so the follower must exit with it.
// `exit_notice` wakes it at once. Before Linux 5.3 there is none, and it looks for the task in each round.
void follow_until_exit(const FollowedTask& task, pid_t pid, int exit_notice) {
  ProcessTree tree(task, pid);
  pollfd exited{exit_notice, POLLIN, 0};
  while (poll(&exited, 1, ProcessTree::kMillisecondsBetweenRounds) <= 0) {
    const bool is_gone = exit_notice < 0 && getpgid(pid) < 0;
    if (is_gone) return;
    tree.update();
  }
}

// This process exits at once, so that the follower is a child of neither the task nor slurmstepd.
[[noreturn]] void be_the_middle_process(const FollowedTask& task, pid_t pid) {
  try {
    detach(task.line_prefix.has_value());
    const auto exit_notice = static_cast<int>(syscall(kPidfdOpen, pid, 0));
    const pid_t follower = fork();
    if (follower == 0) follow_until_exit(task, pid, exit_notice);
    _exit(follower < 0 ? errno : 0);
  } catch (...) {
    _exit(ENOMEM);
  }
}

// Takes away the SIGCHLD of the middle process. A program that starts with that signal blocked would find it
// pending.
void forget_child_signal() {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  const timespec no_wait{};
  sigtimedwait(&child, nullptr, &no_wait);
}

}  // namespace

void start_follower(const FollowedTask& task) {
  const pid_t pid = getpid();
  const pid_t middle = fork();
  if (middle == 0) be_the_middle_process(task, pid);
  int cause = errno;
  if (middle > 0) {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(middle, &status, 0));
    forget_child_signal();
    cause = WEXITSTATUS(status);
  }
  if (cause != 0) throw Error("cannot start the process that places workers: {}", errno_text(cause));
}

void follow_if_planned(const FencedStep& step, const Placement& placement, std::size_t task,
                       const Grants& open, const LookUpVariable& look_up,
                       const std::optional<std::string>& line_prefix) {
  if (!placement.follows_workers || !has_gpus_to_itself(step.node, placement, task)) return;
  // Without ConstrainCores, a batch script may have a mask with other jobs' CPUs.
  const CpuSet cpus = to_cpus(own_affinity()) & step.fence.cpus.step;
  const Grants& gpus = placement.seen_by(placement.tasks[task]);
  start_follower({step.node, cpus, open, gpus, find_worker(look_up), line_prefix});
}

}  // namespace pinfold
