/* The SPANK plugin takes the user's options and the site's settings. The task plugin reads them from here.
 * Where there is none, the modules of modules.h place the tasks. */
#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <stdlib.h>

#include "job_gres.h"
#include "modules.h"
#include "pinfold/loaded.h"
#include "pinfold/slurmctld.h"

SPANK_PLUGIN(pinfold, 1)

struct pinfold_command_line pinfold_spank_options;
struct pinfold_settings pinfold_spank_settings;

static const struct pinfold_stepd_calls* stepd; /* NULL outside slurmstepd, and if its module is missing */
static bool places_tasks;

static int show_binding(int value, const char* argument, int remote) {
  pinfold_spank_options.show_binding = true;
  return 0;
}

static int show_usage(int value, const char* argument, int remote) {
  const bool hides = argument && strcasecmp(argument, "off") == 0;
  pinfold_spank_options.show_usage = hides ? PINFOLD_HIDDEN : PINFOLD_SHOWN;
  if (remote || hides || !argument || !*argument || strcasecmp(argument, "on") == 0) return 0;
  slurm_error("pinfold: --show-usage takes on, off or no value");
  return -1;
}

/* False, with an error that lists the good options, if the list has a bad one. */
static bool check_options(const char* list, const char* source) {
  const struct pinfold_options options = pinfold_read_options(list, 0);
  if (options.bad_size == 0) return true;
  char shown[41] = {0};
  for (size_t at = 0; at < options.bad_size && at < sizeof shown - 1; at++) {
    const unsigned char letter = (unsigned char)options.bad[at];
    shown[at] = (char)(letter < 0x80 && isprint(letter) ? letter : '?');
  }
  slurm_error("pinfold: '%s' in %s is not one of the options %s", shown, source, PINFOLD_GOOD_OPTIONS);
  return false;
}

/* Slurm calls this for the job's option and then for srun's own, so the later one replaces the earlier.
 * On the node a failure could drain it, so there the task plugin judges the options. */
static int take_options(int value, const char* argument, int remote) {
  static char* copy;
  free(copy);
  copy = strdup(argument ? argument : "");
  pinfold_spank_options.options = copy;
  return remote || (copy && check_options(copy, "--pinfold")) ? 0 : -1;
}

static bool has_task_plugin(void) { return loaded_path("task_cgroup_pinfold.so") != NULL; }

static void tell_task_plugin_of_settings(void) {
  void* plugin =
      has_task_plugin() ? dlopen(loaded_path("task_cgroup_pinfold.so"), RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (!plugin) return;
  void (*take_settings)(void) = (void (*)(void))dlsym(plugin, "pinfold_take_settings");
  if (take_settings) take_settings();
  dlclose(plugin);
}

/* The module for this daemon, from the folder that this plugin is in. NULL if that cannot be loaded. */
static void* load_module(const char* daemon) {
  const char* own_path = loaded_path("spank_pinfold.so");
  if (!own_path) return NULL;
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%.*s_%s.so", (int)(strlen(own_path) - strlen(".so")), own_path, daemon);
  return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static void* symbol_of(void* module, const char* name) {
  void* symbol = module ? dlsym(module, name) : NULL;
  const char* cause = symbol ? NULL : dlerror();
  if (cause) slurm_error("pinfold: cannot place tasks or record steps: %s", cause);
  return symbol;
}

/* slurmd forks twice for each step, and would copy the mappings of the module and its libraries each time. So
 * the module is unloaded after its one use. */
static void survey_node(void) {
  void* module = load_module("slurmd");
  void (*survey)(void) = (void (*)(void))symbol_of(module, "pinfold_module_survey_node");
  if (survey) survey();
  if (module) dlclose(module);
}

static int register_options(spank_t spank) {
  static struct spank_option options[] = {
      {"show-binding", NULL, "print each task's CPUs and devices, and how near they are", 0, 0, show_binding},
      {"show-usage", "off", "at the end, print the CPUs and memory that were used", 2, 0, show_usage},
      {"pinfold", "OPTION,...", "what pinfold sets for each task: " PINFOLD_GOOD_OPTIONS, 1, 0, take_options},
  };
  for (size_t at = 0; at < sizeof options / sizeof *options; at++) {
    if (spank_option_register(spank, &options[at]) != ESPANK_SUCCESS) return -1;
  }
  return 0;
}

/* A job that is submitted from inside another must not inherit from it. Slurm would read the outer job's
 * --pinfold from the environment as if it had been typed, and also the masks of a task that pinfold has
 * placed. */
static void forget_the_outer_job(void) {
  unsetenv("_SLURM_SPANK_OPTION_pinfold_pinfold");
  unsetenv("SLURM_SPANK__SLURM_SPANK_OPTION_pinfold_pinfold");
  unsetenv(PINFOLD_GRES_FLAG_VARIABLE);
  const char* binding = getenv("SLURM_CPU_BIND");
  const char* masks = getenv("SLURM_CPU_BIND_LIST");
  if (!getenv(PINFOLD_SET_VARIABLE) || !binding || !masks || !*masks || !strstr(binding, masks)) return;
  unsetenv("SLURM_CPU_BIND");
  unsetenv("SLURM_CPU_BIND_LIST");
  unsetenv("SLURM_CPU_BIND_TYPE");
}

/* A failure here would stop every submission, or drain the node, so a bad argument is only reported. */
int slurm_spank_init(spank_t spank, int count, char** arguments) {
  const bool in_step = spank_remote(spank) == 1;
  for (int at = 0; at < count; at++) {
    const bool known = pinfold_read_setting(arguments[at], &pinfold_spank_settings);
    if (in_step) continue;
    const char* options = pinfold_value_of(arguments[at], "default");
    if (options) check_options(options, "plugstack.conf");
    if (!known)
      slurm_error("pinfold: ignoring '%s' in plugstack.conf: the arguments are %s", arguments[at],
                  PINFOLD_GOOD_SETTINGS);
  }
  if (spank_context() == S_CTX_ALLOCATOR) forget_the_outer_job();
  if (spank_context() != S_CTX_SLURMD) return register_options(spank);

  /* slurmd has loaded its task plugins by now. */
  tell_task_plugin_of_settings();
  if (!has_task_plugin()) survey_node();
  if (!has_task_plugin() && !loaded_path("task_cgroup.so")) {
    slurm_error(
        "pinfold: TaskPlugin fences nothing, so every job can use all CPUs, memory and GPUs. Fix: "
        "TaskPlugin=task/cgroup_pinfold,task/affinity");
  }
  return 0;
}

/* Slurm keeps one value of an option for all components of a heterogeneous job. This runs once for each. */
static void compare_with_earlier_component(void) {
  static char* earlier;
  const char* options = pinfold_spank_options.options ? pinfold_spank_options.options : "";
  if (earlier && strcmp(earlier, options) != 0) {
    slurm_error(
        "pinfold: the components of a heterogeneous job share one --pinfold, so the last one given counts "
        "for all");
  }
  free(earlier);
  earlier = strdup(options);
}

/* Whether the SPANK plugin must place this step's tasks itself. The extern step has no task. */
static bool has_work_in_step(spank_t spank) {
  uint32_t step = 0;
  if (has_task_plugin() || spank_get_item(spank, S_JOB_STEPID, &step) || step == SLURM_EXTERN_CONT)
    return false;
  char start[2];
  const bool has_variable =
      spank_getenv(spank, PINFOLD_OPTIONS_VARIABLE, start, sizeof start) != ESPANK_ENV_NOEXIST;
  return has_variable || pinfold_spank_options.options || pinfold_spank_options.show_binding ||
         pinfold_spank_settings.default_options != 0 || pinfold_spank_settings.warns_of_remote_gpus;
}

static void begin_step(spank_t spank) {
  stepd = symbol_of(load_module("stepd"), "pinfold_module_stepd_calls");
  if (!stepd) return;
  stepd->begin_record(spank, &pinfold_spank_options, &pinfold_spank_settings, has_task_plugin());
  places_tasks = has_work_in_step(spank);
  if (places_tasks) stepd->prepare_step(spank, &pinfold_spank_options, &pinfold_spank_settings);
}

/* A mistake in the variable should show at submission, and not when the job finally starts. */
int slurm_spank_init_post_opt(spank_t spank, int count, char** arguments) {
  if (spank_remote(spank) == 1) begin_step(spank);
  const bool submits = spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR;
  if (submits) compare_with_earlier_component();
  /* salloc sets no variable for --gres, so its sruns would not know. */
  if (spank_context() == S_CTX_ALLOCATOR && asks_for_gres()) setenv(PINFOLD_GRES_FLAG_VARIABLE, "", 1);
  const char* list = getenv(PINFOLD_OPTIONS_VARIABLE);
  if (!submits || !list || pinfold_spank_options.options) return 0;
  if (!check_options(list, PINFOLD_OPTIONS_VARIABLE))
    exit(1); /* Slurm ignores what an optional plugin returns */
  return 0;
}

/* In srun, before the launch: asks slurmctld for the job's --gres-flags once for all nodes. Otherwise each
 * node of a large step might ask at the same moment. */
int slurm_spank_local_user_init(spank_t spank, int count, char** arguments) {
  uint32_t job = 0;
  uint32_t nodes = 0;
  if (spank_get_item(spank, S_JOB_ID, &job) || spank_get_item(spank, S_JOB_NNODES, &nodes)) return 0;
  if (nodes < 2 || !job_has_gres()) return 0;
  char answer[32];
  (void)snprintf(answer, sizeof answer, "%u:%d", job, (int)pinfold_ask_gres_flag(job));
  setenv(PINFOLD_GRES_FLAG_VARIABLE, answer, 1);
  return 0;
}

int slurm_spank_task_init(spank_t spank, int count, char** arguments) {
  if (places_tasks) stepd->place_task(spank);
  return 0;
}

/* After the last task, the step's cgroups are still there. */
int slurm_spank_task_exit(spank_t spank, int count, char** arguments) {
  static uint32_t ended;
  uint32_t tasks = 0;
  spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks);
  if (++ended >= tasks && stepd) stepd->end_record(spank);
  return 0;
}

/* For the extern step, and for one whose tasks never started. */
int slurm_spank_exit(spank_t spank, int count, char** arguments) {
  if (stepd) stepd->end_record(spank);
  return 0;
}
