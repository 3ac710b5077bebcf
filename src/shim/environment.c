/* The step's environment, for the options of --pinfold. */
#include "shim.h"

const char* job_variable(const char* name) { return getenvp(this_step->env, name); }

/* A GPU variable that Slurm does not set may be the user's own. So Slurm fills a scratch environment, to show
 * which ones it sets. The values come from the real one, since 22.05 numbers the GPUs differently on a second
 * call. */
const char* gpu_variable(const char* name) {
  static char** slurms;
  if (!slurms) {
    stepd_step_rec_t scratch = *this_step;
    scratch.env = env_array_create();
#if SLURM_SINCE(23, 2)
    gres_g_step_set_env(&scratch);
#else
    gres_g_step_set_env(&scratch.env, scratch.step_gres_list);
#endif
    slurms = scratch.env;
  }
  return getenvp(slurms, name) ? job_variable(name) : NULL;
}

bool set_variable(const char* name, const char* value) {
  if (value) return env_array_overwrite(&this_step->env, name, value) != 0;
  unsetenvp(this_step->env, name);
  return true;
}

/* With a binding, even one that binds nothing, Slurm would write the GPU variables again after our hook. */
void keep_gpu_variables(void) {
  this_step->tres_bind = NULL;
  this_step->accel_bind_type = 0;
}
