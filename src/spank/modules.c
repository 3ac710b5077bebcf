#include "modules.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "pinfold/loaded.h"

/* From the folder that this plugin is in. NULL, with an error in the log, if it cannot be loaded. */
static void* load_module(const char* daemon) {
  const char* own_path = loaded_path("spank_pinfold.so");
  if (!own_path) return NULL;
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%.*s_%s.so", (int)(strlen(own_path) - strlen(".so")), own_path, daemon);
  void* module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!module) slurm_error("pinfold: cannot place tasks or record steps: %s", dlerror());
  return module;
}

#define FUNCTION_OF(module, name) ((module) ? (__typeof__(&(name)))dlsym(module, #name) : NULL)

void survey_node(void) {
  void* module = load_module("slurmd");
  __auto_type survey = FUNCTION_OF(module, pinfold_module_survey_node);
  if (survey) survey();
}

static void* stepd_module;

void prepare_step(spank_t spank, const struct pinfold_command_line* command_line,
                  const struct pinfold_settings* settings) {
  if (!stepd_module) stepd_module = load_module("stepd");
  __auto_type prepare = FUNCTION_OF(stepd_module, pinfold_module_prepare_step);
  if (prepare) prepare(spank, command_line, settings);
}

void place_task(spank_t spank) {
  __auto_type place = FUNCTION_OF(stepd_module, pinfold_module_place_task);
  if (place) place(spank);
}

void begin_record(spank_t spank, const struct pinfold_command_line* command_line,
                  const struct pinfold_settings* settings, bool has_task_plugin) {
  if (!stepd_module) stepd_module = load_module("stepd");
  __auto_type begin = FUNCTION_OF(stepd_module, pinfold_module_begin_record);
  if (begin) begin(spank, command_line, settings, has_task_plugin);
}

void end_record(spank_t spank) {
  __auto_type end = FUNCTION_OF(stepd_module, pinfold_module_end_record);
  if (end) end(spank);
}
