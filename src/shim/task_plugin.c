/* Slurm's task plugin entry points.
 *
 * Slurm drains the node when a hook fails as root in a batch step, and tells the user nothing. So those
 * hooks report success, and a step that could not be fenced is refused by each task's pre_launch. */
#include <errno.h>
#include <stdlib.h>

#include "shim.h"

const char plugin_name[] = "pinfold: CPU, memory and device fences";
const char plugin_type[] = "task/cgroup_pinfold";
const uint32_t plugin_version = SLURM_VERSION_NUMBER;

stepd_step_rec_t* this_step;

static int status(bool success) { return success ? SLURM_SUCCESS : SLURM_ERROR; }

/* Slurm's allocator knows the size of each record, which headers from another build would get wrong. */
static bool has_size(void* record, size_t size, const char* name) {
  if (xsize(record) == size) return true;
  error(
      "pinfold: Slurm's %s record has %zu bytes, and the headers that pinfold was built with say %zu: "
      "rebuild pinfold against the source of this Slurm",
      name, xsize(record), size);
  return false;
}

int init(void) {
  if (!running_in_slurmd() && !running_in_slurmstepd()) return SLURM_SUCCESS;
  if (!has_size(conf, sizeof *conf, "config")) return SLURM_ERROR;
  if (!xstrcmp(slurm_cgroup_conf.cgroup_plugin, "disabled")) {
    error("pinfold: CgroupPlugin=disabled leaves nothing to fence jobs with");
    return SLURM_ERROR;
  }
  const struct pinfold_node node = describe_node();
  if (running_in_slurmd()) {
    setenv(PINFOLD_SPOOL_VARIABLE, node.spool_dir, 1);
    setenv(PINFOLD_NODE_VARIABLE, node.name, 1);
    return status(pinfold_daemon_start(&slurm_host, &node));
  }
  if (pinfold_limits_memory(&node)) setenv("SLURMSTEPD_OOM_ADJ", STEPD_OOM_ADJ_TEXT, 0);
  return SLURM_SUCCESS;
}

static int finish_step(void) {
  return_task_epilog();
  return status(pinfold_step_finish());
}

/* A step that failed early never reaches post_step. */
int fini(void) { return finish_step(); }

/* The SPANK plugin calls this in slurmd. */
void pinfold_take_settings(void) {
  const struct pinfold_node node = describe_node();
  pinfold_daemon_settings(&node);
}

/* task/affinity lays tasks out on slurmctld's cores, which fit the request, and slurmstepd translates the
 * masks. But CPUs that a user names are the kernel's, so task/affinity must check them against real cores. */
static int before_launch(slurm_cred_t* credential, bool names_cpus, char*** environment,
                         uint32_t* variables) {
  const struct pinfold_node node = describe_node();
  pinfold_daemon_launch(&node, slurmctld_cores(credential));
  unsetenvp(*environment, PINFOLD_MASK_CORES_VARIABLE);
  if (pinfold_daemon_maps_cores()) {
    char* pairs = names_cpus && !node.runs_affinity_first ? show_affinity_the_real_cores(credential) : NULL;
    env_array_overwrite(environment, PINFOLD_MASK_CORES_VARIABLE, pairs ? pairs : "-");
    xfree(pairs);
  }
  *variables = (uint32_t)envcount(*environment);
  return SLURM_SUCCESS;
}

int task_p_slurmd_batch_request(batch_job_launch_msg_t* request) {
  return before_launch(request->cred, false, &request->environment, &request->envc);
}

int task_p_slurmd_launch_request(launch_tasks_request_msg_t* request, uint32_t node_id, char** message) {
  const bool names_cpus = request->cpu_bind_type & (CPU_BIND_MASK | CPU_BIND_MAP);
  const bool has_allocation = !(request->flags & LAUNCH_NO_ALLOC);
  return before_launch(request->cred, names_cpus && has_allocation, &request->env, &request->envc);
}

static int defer_refusal(bool fenced) {
  if (fenced) return SLURM_SUCCESS;
  cancel_task_epilog();
  this_step->cpu_bind_type = 0; /* task/affinity must not fail first, as on a core that is offline */
  return SLURM_SUCCESS;
}

int task_p_pre_setuid(stepd_step_rec_t* step) {
  if (!has_size(step, sizeof *step, "step") || !has_size(step->task[0], sizeof **step->task, "task")) {
    drain_node("pinfold: built with the headers of another Slurm");
    return SLURM_ERROR;
  }
  this_step = step;
  if (!share_task_epilog()) return SLURM_ERROR;
  spell_out_accel_bind();
  const struct pinfold_node node = describe_node();
  const struct pinfold_step described = describe_step();
  const bool fenced = pinfold_step_prepare(&slurm_host, &node, &described);
  char* v1_job_cgroup = (char*)described.v1_job_cgroup;
  xfree(v1_job_cgroup);
  if (fenced || described.kind != PINFOLD_EXTERN) return defer_refusal(fenced);
  /* The extern step has no task to refuse it, and Slurm calls no further hook. */
  finish_step();
  return SLURM_ERROR;
}

/* No task runs before the hooks of all have returned, so the last one's can fence them all. */
static bool fence_after_last(uint32_t task) {
  return task + 1 < this_step->node_tasks || pinfold_step_fence_tasks();
}

#if SLURM_SINCE(23, 2)
#if SLURM_SINCE(23, 11)
int task_p_pre_launch_priv(stepd_step_rec_t* step, uint32_t task, uint32_t rank) {
#else
int task_p_pre_launch_priv(stepd_step_rec_t* step, uint32_t task) {
#endif
  return defer_refusal(pinfold_task_admit(task, step->task[task]->pid) && fence_after_last(task));
}
#else
int task_p_pre_set_affinity(stepd_step_rec_t* step, uint32_t task) {
  return defer_refusal(pinfold_task_admit(task, step->task[task]->pid));
}
int task_p_set_affinity(stepd_step_rec_t* step, uint32_t task) { return SLURM_SUCCESS; }
int task_p_post_set_affinity(stepd_step_rec_t* step, uint32_t task) {
  return defer_refusal(fence_after_last(task));
}
#endif

__attribute__((hot)) int task_p_pre_launch(stepd_step_rec_t* step) {
  const unsigned task = (unsigned)step->envtp->localid;
  if (!pinfold_task_may_start(task)) {
    cancel_task_epilog();
    return SLURM_ERROR;
  }
  if ((step->cpu_bind_type & CPU_BIND_VERBOSE) && !xstrstr(slurm_conf.task_plugin, "affinity")) {
    print_own_mask(task);
  }
  show_slurm_its_own_masks();
  return SLURM_SUCCESS;
}

int task_p_post_term(stepd_step_rec_t* step, stepd_step_task_info_t* task) {
  if (!pinfold_task_ended_in_oom((unsigned)task->id, task->estatus != 0)) return SLURM_SUCCESS;
  end_step_everywhere();
  return ENOMEM;
}

int task_p_post_step(stepd_step_rec_t* step) { return finish_step(); }

int task_p_add_pid(pid_t pid) { return status(pinfold_step_adopt(pid)); }

#if !SLURM_SINCE(24, 11)
int task_p_slurmd_suspend_job(uint32_t job_id) { return SLURM_SUCCESS; }
int task_p_slurmd_resume_job(uint32_t job_id) { return SLURM_SUCCESS; }
#endif

#if SLURM_SINCE(26, 5)
int task_p_update_mem_limit(stepd_step_rec_t* step, uint64_t job_mib, uint64_t step_mib) {
  return status(pinfold_step_shrink_memory(job_mib, step_mib));
}
#endif
