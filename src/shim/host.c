/* The table of calls that the core makes into Slurm, most of them to its cgroup plugin. */
#include "shim.h"

static void write_log(enum pinfold_severity severity, const char* text) {
  if (severity == PINFOLD_ERROR) {
    error("pinfold: %s", text);
  } else {
    info("%spinfold: %s", severity == PINFOLD_WARNING ? "warning: " : "", text);
  }
}

static cgroup_ctl_type_t slurm_controller(enum pinfold_controller controller) {
  static const cgroup_ctl_type_t names[] = {
      [PINFOLD_CPUSET] = CG_CPUS, [PINFOLD_MEMORY] = CG_MEMORY, [PINFOLD_DEVICES] = CG_DEVICES};
  return names[controller];
}

static cgroup_level_t slurm_level(enum pinfold_level level) {
  static const cgroup_level_t names[] = {
      [PINFOLD_JOB] = CG_LEVEL_JOB, [PINFOLD_STEP] = CG_LEVEL_STEP, [PINFOLD_TASK] = CG_LEVEL_TASK};
  return names[level];
}

/* jobacct_gather/cgroup names a task's cgroup by this number too. */
static unsigned rank(unsigned task) {
  const uint32_t offset = this_step->het_job_task_offset;
  return this_step->task[task]->gtid + (offset == NO_VAL ? 0 : offset);
}

/* With allow-task-sharing, Slurm answers that a task may open every device. So the flag is cleared for this
 * call, and Slurm gives the task's own. */
static size_t named_devices(unsigned task, const struct pinfold_device** devices) {
  const uint32_t flags = this_step->flags;
  this_step->flags &= ~(uint32_t)LAUNCH_GRES_ALLOW_TASK_SHARING;
  const size_t count = list_devices(PINFOLD_TASK, task, devices);
  this_step->flags = flags;
  return count;
}

static bool can_limit_swap(void) { return cgroup_g_has_feature(CG_MEMCG_SWAP); }

static bool can_load_device_program(void) {
#if SLURM_SINCE(25, 11)
  return namespace_g_can_bpf(this_step) || cgroup_g_bpf_get_token() > 0;
#else
  return true;
#endif
}

static bool open_controller(enum pinfold_controller controller) {
  return cgroup_g_initialize(slurm_controller(controller)) == SLURM_SUCCESS;
}

static bool create_groups(enum pinfold_controller controller) {
  return cgroup_g_step_create(slurm_controller(controller), this_step) == SLURM_SUCCESS;
}

static bool destroy_groups(enum pinfold_controller controller) {
  return cgroup_g_step_destroy(slurm_controller(controller)) == SLURM_SUCCESS;
}

static bool move_to_step(enum pinfold_controller controller, pid_t pid) {
  return cgroup_g_step_addto(slurm_controller(controller), &pid, 1) == SLURM_SUCCESS;
}

static bool move_to_task(enum pinfold_controller controller, unsigned owner, pid_t pid) {
  return cgroup_g_task_addto(slurm_controller(controller), this_step, pid, rank(owner)) == SLURM_SUCCESS;
}

static uint64_t or_no_value(uint64_t value) { return value == PINFOLD_UNSET ? NO_VAL64 : value; }

static bool set_memory(enum pinfold_level level, const struct pinfold_memory_limits* from) {
  cgroup_limits_t limits;
  cgroup_init_limits(&limits);
  limits.limit_in_bytes = from->hard;
  limits.soft_limit_in_bytes = from->soft;
  limits.memsw_limit_in_bytes = or_no_value(from->with_swap);
  limits.swappiness = or_no_value(from->swappiness);
#if !SLURM_SINCE(23, 11)
  limits.kmem_limit_in_bytes = or_no_value(from->kernel);
#endif
  return cgroup_g_constrain_set(CG_MEMORY, slurm_level(level), &limits) == SLURM_SUCCESS;
}

static bool add_to_filter(enum pinfold_level level, unsigned task, const struct pinfold_device* device) {
  cgroup_limits_t limits;
  cgroup_init_limits(&limits);
  limits.taskid = level == PINFOLD_TASK ? rank(task) : NO_VAL;
  limits.allow_device = device->allocated;
  limits.device =
      (gres_device_id_t){device->major, device->minor, device->block ? DEV_TYPE_BLOCK : DEV_TYPE_CHAR};
  return cgroup_g_constrain_set(CG_DEVICES, slurm_level(level), &limits) == SLURM_SUCCESS;
}

static bool load_filter(enum pinfold_level level, unsigned task) {
  return cgroup_g_constrain_apply(CG_DEVICES, slurm_level(level),
                                  level == PINFOLD_TASK ? rank(task) : NO_VAL) == SLURM_SUCCESS;
}

static void watch_oom(void) {
#if SLURM_SINCE(24, 11)
  cgroup_g_step_start_oom_mgr(this_step);
#else
  cgroup_g_step_start_oom_mgr();
#endif
}

static bool count_oom_kills(uint64_t* kills) {
  cgroup_oom_t* counts = cgroup_g_step_stop_oom_mgr(this_step);
  if (!counts) return false;
  *kills = counts->oom_kill_cnt;
  xfree(counts);
  return true;
}

static void set_cpu_frequency(const char* cpus) {
  char* list = xstrdup(cpus);
  cpu_freq_cgroup_validate(this_step, list);
  xfree(list);
}

/* Slurm only passes these lists on to SPANK plugins. The old ones are not freed, since a plugin may still
 * hold them. */
static void set_cores(const char* job, const char* step) {
  this_step->job_alloc_cores = xstrdup(job);
  this_step->step_alloc_cores = xstrdup(step);
}

const struct pinfold_host slurm_host = {
    .log = write_log,
    .devices = list_devices,
    .named_devices = named_devices,
    .gres_records = list_gres_records,
    .can_limit_swap = can_limit_swap,
    .can_load_device_program = can_load_device_program,
    .open_controller = open_controller,
    .create_groups = create_groups,
    .destroy_groups = destroy_groups,
    .move_to_step = move_to_step,
    .move_to_task = move_to_task,
    .set_memory = set_memory,
    .add_to_filter = add_to_filter,
    .load_filter = load_filter,
    .watch_oom = watch_oom,
    .count_oom_kills = count_oom_kills,
    .rank = rank,
    .set_cpu_frequency = set_cpu_frequency,
    .set_cores = set_cores,
    .set_masks = set_masks,
    .choose_devices_from = choose_devices_from,
    .job_variable = job_variable,
    .gpu_variable = gpu_variable,
    .set_variable = set_variable,
    .keep_gpu_variables = keep_gpu_variables,
    .gres_flag = ask_gres_flag,
    .drain = drain_node,
};
