/* Slurm runs the user's --task-epilog even after a refused task, unless its path is empty. A task that fails
 * its proof must be able to empty slurmstepd's copy, so the path is moved to shared memory. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim.h"

static char* slurms_copy;

bool share_task_epilog(void) {
  char* path = this_step->task_epilog;
  if (!path) return true;
  /* A private page of zeros follows, so the string ends whatever a task writes. */
  const size_t size = strlen(path) + 1;
  char* shared = mmap(NULL, size + (size_t)getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED || mmap(shared, size, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
    error("pinfold: no memory for the task epilog: %s", strerror(errno));
    return false;
  }
  slurms_copy = path;
  this_step->task_epilog = memcpy(shared, path, size);
  return true;
}

void cancel_task_epilog(void) {
  if (this_step->task_epilog) this_step->task_epilog[0] = '\0';
}

void return_task_epilog(void) {
  if (slurms_copy) this_step->task_epilog = slurms_copy;
  slurms_copy = NULL;
}
