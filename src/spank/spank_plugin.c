/* The SPANK plugin: takes the user's option and the site's arguments, for the task plugin to read. */
#include <slurm/spank.h>

#include "pinfold/abi.h"
#include "pinfold/loaded.h"

SPANK_PLUGIN(pinfold, 1)

struct pinfold_options pinfold_spank_options;

static int show_binding(int value, const char* argument, int remote) {
  pinfold_spank_options.show_binding = true;
  return 0;
}

static bool read_argument(const char* argument) {
  const struct {
    const char* text;
    bool *setting, value;
  } known[] = {
      {"pairing=on", &pinfold_spank_options.no_pairing, false},
      {"pairing=off", &pinfold_spank_options.no_pairing, true},
      {"enforce-binding=refuse", &pinfold_spank_options.enforce_binding_warns, false},
      {"enforce-binding=warn", &pinfold_spank_options.enforce_binding_warns, true},
  };
  for (size_t at = 0; at < sizeof known / sizeof *known; at++) {
    if (strcasecmp(argument, known[at].text) != 0) continue;
    *known[at].setting = known[at].value;
    return true;
  }
  return false;
}

static bool pinfold_is_loaded(void) { return loaded_path("task_cgroup_pinfold.so") != NULL; }

/* A failure here would stop every submission, or drain the node, so a bad argument is only reported. */
int slurm_spank_init(spank_t spank, int count, char** arguments) {
  static struct spank_option option = {
      "show-binding", NULL, "print each task's CPUs and devices, and whether they are on one socket", 0, 0,
      show_binding};
  for (int at = 0; at < count; at++) {
    if (read_argument(arguments[at]) || spank_remote(spank)) continue;
    slurm_error(
        "pinfold: ignoring '%s' in plugstack.conf: the arguments are pairing=on|off and "
        "enforce-binding=refuse|warn",
        arguments[at]);
  }
  if (spank_context() != S_CTX_SLURMD) {
    return spank_option_register(spank, &option) == ESPANK_SUCCESS ? 0 : -1;
  }

  /* slurmd has loaded its task plugins by now. */
  if (!pinfold_is_loaded() && !loaded_path("task_cgroup.so")) {
    slurm_error(
        "pinfold: TaskPlugin fences nothing, so every job can use all CPUs, memory and GPUs. Fix: "
        "TaskPlugin=task/cgroup_pinfold,task/affinity");
  }
  return 0;
}

int slurm_spank_user_init(spank_t spank, int count, char** arguments) {
  if (pinfold_spank_options.show_binding && !pinfold_is_loaded()) {
    slurm_error("pinfold: --show-binding has no effect, as TaskPlugin lacks task/cgroup_pinfold");
  }
  return 0;
}
