/* libslurm retries for minutes and cannot be interrupted, so a child process makes each request. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* The result of `call`, or 0 where it did not return in time. */
static inline unsigned char with_timeout(unsigned char (*call)(const void*), const void* argument,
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
