/* A SPANK plugin that stands in for pyxis. In each task it enters new user and mount namespaces, changes the
 * root to the folder in its argument, and sets LOCAL_RANK as for a PyTorch image. Only /usr and /proc are
 * mounted there. */
#include <sched.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

SPANK_PLUGIN(enter_container, 1)

static int map_to_itself(const char* path, unsigned id) {
  FILE* file = fopen(path, "we");
  if (!file) return -1;
  (void)fprintf(file, "%u %u 1", id, id);
  return fclose(file);
}

int slurm_spank_task_init(spank_t spank, int count, char** arguments) {
  const uid_t user = getuid();
  char rank[16];
  const int failed = count != 1 || prctl(PR_SET_DUMPABLE, 1) || unshare(CLONE_NEWUSER | CLONE_NEWNS) ||
                     map_to_itself("/proc/self/uid_map", user) || chdir(arguments[0]) ||
                     mount("/usr", "usr", NULL, MS_BIND | MS_REC, NULL) ||
                     mount("/proc", "proc", NULL, MS_BIND | MS_REC, NULL) || chroot(".") ||
                     spank_getenv(spank, "SLURM_LOCALID", rank, sizeof rank) ||
                     spank_setenv(spank, "LOCAL_RANK", rank, 1);
  if (failed) perror("enter_container");
  return failed ? -1 : 0;
}
