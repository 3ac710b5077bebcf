/* The calls to slurmctld. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pinfold/drain.h"
#include "pinfold/gres_flag.h"
#include "shim.h"

enum { FLAG_TIMEOUT_MS = 2000, DRAIN_TIMEOUT_MS = 10000 };

/* libslurm retries for minutes and cannot be interrupted, so a child makes the call. The result is 0
 * where it did not answer in time. */
static unsigned char with_timeout(unsigned char (*call)(const char*), const char* argument,
                                  int milliseconds) {
  unsigned char answer = 0;
  int channel[2];
  if (pipe2(channel, O_CLOEXEC) != 0) return answer;
  const pid_t child = fork();
  if (child == 0) {
    answer = call(argument);
    _exit(write(channel[1], &answer, 1) != 1);
  }
  close(channel[1]);
  if (child > 0) {
    struct pollfd ready = {.fd = channel[0], .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&ready, 1, milliseconds)) != 1 || read(channel[0], &answer, 1) != 1) {
      answer = 0;
    }
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
  }
  close(channel[0]);
  return answer;
}

static unsigned char load_gres_flag(const char* unused) {
  return pinfold_ask_gres_flag(this_step->step_id.job_id);
}

enum pinfold_gres_flag ask_gres_flag(void) { return with_timeout(load_gres_flag, NULL, FLAG_TIMEOUT_MS); }

static unsigned char drain_this_node(const char* reason) { return pinfold_drain(conf->node_name, reason); }

bool drain_node(const char* reason) {
  return with_timeout(drain_this_node, reason, DRAIN_TIMEOUT_MS) != PINFOLD_NOT_DRAINED;
}

/* OOMKillStep */
void end_step_everywhere(void) {
#if SLURM_SINCE(25, 11)
  if (this_step->oom_kill_step) slurm_terminate_job_step(&this_step->step_id);
#elif SLURM_SINCE(24, 11)
  if (this_step->oom_kill_step) {
    slurm_terminate_job_step(this_step->step_id.job_id, this_step->step_id.step_id);
  }
#endif
}
