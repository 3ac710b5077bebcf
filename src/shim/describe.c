/* From Slurm's records to the plain structs of abi.h. */
#include <dlfcn.h>

#include "pinfold/loaded.h"
#include "shim.h"

static struct pinfold_cgroup_config describe_cgroup_conf(void) {
  const cgroup_conf_t* from = &slurm_cgroup_conf;
  struct pinfold_cgroup_config config = {
      .constrain_cores = from->constrain_cores,
      .constrain_devices = from->constrain_devices,
      .constrain_ram = from->constrain_ram_space,
      .constrain_swap = from->constrain_swap_space,
      .allowed_ram_percent = from->allowed_ram_space,
      .allowed_swap_percent = from->allowed_swap_space,
      .max_ram_percent = from->max_ram_percent,
      .max_swap_percent = from->max_swap_percent,
      .min_ram_mib = from->min_ram_space,
      .swappiness = from->memory_swappiness == NO_VAL64 ? PINFOLD_UNSET : from->memory_swappiness,
  };
#if !SLURM_SINCE(23, 11)
  config.constrain_kmem = from->constrain_kmem_space;
  config.max_kmem_percent = from->max_kmem_percent;
  config.allowed_kmem_bytes = from->allowed_kmem_space;
  config.min_kmem_mib = from->min_kmem_space;
#endif
  return config;
}

#if SLURM_SINCE(24, 5)
#define SLURMD_PARAMETER(flag, name) ((slurm_conf.conf_flags & (flag)) != 0)
#else
#define SLURMD_PARAMETER(flag, name) (xstrcasestr(slurm_conf.slurmd_params, name) != NULL)
#endif

/* slurmd's own copy is rounded up to whole cores, which would hide a list in kernel numbers. */
static const char* reserved_threads(void) {
  if (!SLURM_SINCE(23, 2) || !conf->cpu_spec_list || !running_in_slurmd()) return conf->cpu_spec_list;
  const node_record_t* node = find_node_record(conf->node_name);
  return node && node->config_ptr->cpu_spec_list ? node->config_ptr->cpu_spec_list : conf->cpu_spec_list;
}

/* NULL where the SPANK plugin is not loaded. It stays loaded for as long as the daemon runs. */
static const void* spank_symbol(const char* name) {
  const char* path = loaded_path("spank_pinfold.so");
  void* spank = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (!spank) return NULL;
  const void* symbol = dlsym(spank, name);
  dlclose(spank);
  return symbol;
}

/* From 23.11 Slurm sorts the task plugins. */
static bool runs_affinity_first(void) {
  return !SLURM_SINCE(23, 11) && xstrstr(xstrstr(slurm_conf.task_plugin, "affinity"), "cgroup_pinfold");
}

struct pinfold_node describe_node(void) {
  const struct pinfold_settings* settings = spank_symbol(PINFOLD_SETTINGS_SYMBOL);
  return (struct pinfold_node){
      .release = pinfold_release_of(SLURM_VERSION_NUMBER),
      .name = conf->node_name,
      .spool_dir = conf->spooldir,
      .task_plugins = slurm_conf.task_plugin,
      .gres_types = slurm_conf.gres_plugins,
      .cgroup_mount = slurm_cgroup_conf.cgroup_mountpoint,
      .sockets = conf->sockets,
      .cores_per_socket = conf->cores,
      .threads_per_core = conf->threads,
      .cpus = conf->cpus,
      .cpu_table = conf->block_map,
      .cpu_table_size = conf->block_map_size,
      .hardware_threads_per_core = conf->actual_threads,
      .l3_as_socket = SLURMD_PARAMETER(CONF_FLAG_L3CSOCK, "l3cache_as_socket"),
      .numa_as_socket = SLURMD_PARAMETER(CONF_FLAG_NNSOCK, "numa_node_as_socket"),
      .allows_efficiency_cores = SLURMD_PARAMETER(CONF_FLAG_ECORE, "allow_ecores"),
      .reserved_core_count = conf->core_spec_cnt,
      .reserved_threads = reserved_threads(),
      .reserves_first_cores = xstrcasestr(slurm_conf.sched_params, "spec_cores_first") != NULL,
      .memory_mib = conf->CONFIGURED_MEMORY,
      .runs_affinity_first = runs_affinity_first(),
      .schedules_sockets = (slurm_conf.select_type_param & CR_SOCKET) != 0,
      .schedules_memory = (slurm_conf.select_type_param & CR_MEMORY) != 0,
      .enforces_binding_by_default = (slurm_conf.select_type_param & ENFORCE_BINDING_GRES) != 0,
      .accounts_by_cgroup = xstrstr(slurm_conf.job_acct_gather_type, "cgroup") != NULL,
      .logs_devices = (slurm_conf.debug_flags & DEBUG_FLAG_GRES) != 0,
      .cgroup = describe_cgroup_conf(),
      .settings = settings ? *settings : (struct pinfold_settings){0},
  };
}

/* The credential is asked where there is one. The extern step's own field is always 0, which would read as
 * --core-spec=0. */
static bool has_own_core_spec(slurm_cred_t* credential) {
  if (!credential) return this_step->job_core_spec != NO_VAL16;
  const bool own = slurm_cred_get_args(credential)->job_core_spec != NO_VAL16;
  slurm_cred_unlock_args(credential);
  return own;
}

static enum pinfold_step_kind step_kind(void) {
  const uint32_t id = this_step->step_id.step_id;
  if (id == SLURM_BATCH_SCRIPT) return PINFOLD_BATCH;
  if (id == SLURM_EXTERN_CONT) return PINFOLD_EXTERN;
  if (id == SLURM_INTERACTIVE_STEP) return PINFOLD_INTERACTIVE;
  return this_step->flags & LAUNCH_EXT_LAUNCHER ? PINFOLD_LAUNCHER : PINFOLD_TASKS;
}

static bool in_job_namespace(void) {
#if SLURM_SINCE(25, 11)
  return step_kind() != PINFOLD_EXTERN && xstrcasestr(slurm_conf.namespace_plugin, "linux");
#else
  return false;
#endif
}

static enum pinfold_cpu_bind cpu_bind_kind(void) {
  const unsigned type = this_step->cpu_bind_type;
  if (type & CPU_BIND_NONE) return PINFOLD_UNBOUND;
  if (type & (CPU_BIND_LDRANK | CPU_BIND_LDMAP | CPU_BIND_LDMASK)) return PINFOLD_BIND_OTHER;
  if (!this_step->cpu_bind) return PINFOLD_UNBOUND;
  if (type & CPU_BIND_MASK) return PINFOLD_BIND_MASKS;
  return type & CPU_BIND_MAP ? PINFOLD_BIND_CPUS : PINFOLD_BIND_OTHER;
}

static const char* step_id(void) {
  static char id[64];
  log_build_step_id_str(&this_step->step_id, id, sizeof id, STEP_ID_FLAG_NO_PREFIX | STEP_ID_FLAG_NO_JOB);
  return id;
}

/* On v2 pinfold reads the path from /proc. On v1 no process can enter the cgroup before its cpuset is
 * written, so the path is put together as Slurm does. */
static char* v1_job_cgroup(void) {
  char* path =
      slurm_conf_expand_slurmd_path(slurm_cgroup_conf.cgroup_prepend, conf->node_name, conf->hostname);
  xstrfmtcat(path, "/uid_%u/job_%u", this_step->uid, this_step->step_id.job_id);
  return path;
}

static const char* or_null(const char* text) { return text && *text ? text : NULL; }

static const char* asked_mem_bind(void) {
  const unsigned type = this_step->mem_bind_type;
  if (type & MEM_BIND_NONE) return "none";
  if (type & MEM_BIND_LOCAL) return "local";
  if (type & MEM_BIND_RANK) return "rank";
  if (type & MEM_BIND_MAP) return "map_mem";
  return type & MEM_BIND_MASK ? "mask_mem" : NULL;
}

/* The step has 1 both for -c1 and for no -c. srun sets the variable only for the first. */
static bool gave_cpus_per_task(void) {
  return this_step->cpus_per_task > 1 || !xstrcmp(job_variable("SLURM_CPUS_PER_TASK"), "1");
}

static unsigned thread_spec(void) {
  const unsigned spec = this_step->job_core_spec;
  return spec != NO_VAL16 && (spec & CORE_SPEC_THREAD) ? spec & ~(unsigned)CORE_SPEC_THREAD : 0;
}

static unsigned threads_per_core(void) {
  const launch_tasks_request_msg_t* request = this_step->msg;
  return request && request->threads_per_core != NO_VAL16 ? request->threads_per_core : 0;
}

struct pinfold_step describe_step(void) {
  /* The bits of the second and third level of --distribution. Those that the two masks have in common are
   * also set when the user gave none. */
  enum { LOWER_LEVELS = SLURM_DIST_SOCKMASK ^ SLURM_DIST_COREMASK };
  enum { NAMES_NUMA_NODES = MEM_BIND_RANK | MEM_BIND_MAP | MEM_BIND_MASK };
  const stepd_step_rec_t* step = this_step;
  slurm_cred_t* credential = step->msg ? step->msg->cred : NULL;
  const bool by_srun = step_kind() == PINFOLD_TASKS;
  struct pinfold_step described = {
      .kind = step_kind(),
      .job_id = step->step_id.job_id,
      .id = step_id(),
      .user_id = step->uid,
      .user_name = step->user_name,
      .v1_job_cgroup = v1_job_cgroup(),
      .job_cores = step->job_alloc_cores,
      .step_cores = step->step_alloc_cores,
      .slurmctld_cores = credential ? slurmctld_cores(credential) : 0,
      .own_core_spec = has_own_core_spec(credential),
      .has_no_allocation = (step->flags & LAUNCH_NO_ALLOC) != 0,
      .in_job_namespace = in_job_namespace(),
      .job_memory_mib = step->job_mem,
      .step_memory_mib = step->step_mem,
      .tasks = step->node_tasks,
      .cpus_per_task = step->cpus_per_task,
      .gave_cpus_per_task = gave_cpus_per_task(),
      .reserved_threads = thread_spec(),
      .command = step->argv,
      .threads_per_core = threads_per_core(),
      .cpu_bind_kind = cpu_bind_kind(),
      .cpu_bind = step->cpu_bind,
      .asked_cpu_bind = by_srun ? or_null(job_variable("SLURM_CPU_BIND_TYPE")) : NULL,
      .asked_placement = (step->mem_bind_type & NAMES_NUMA_NODES) || (step->task_dist & LOWER_LEVELS),
      .asked_mem_bind = asked_mem_bind(),
      .device_bind = or_null(step->tres_bind),
      .binds_closest = (step->accel_bind_type & (ACCEL_BIND_CLOSEST_GPU | ACCEL_BIND_CLOSEST_NIC)) != 0,
      .shares_devices = (step->flags & LAUNCH_GRES_ALLOW_TASK_SHARING) != 0,
      .needs_task_cgroups = (step->flags & LAUNCH_WAIT_FOR_CHILDREN) != 0,
  };
  const struct pinfold_command_line* command_line = spank_symbol(PINFOLD_COMMAND_LINE_SYMBOL);
  if (command_line) described.command_line = *command_line;
  if (step->msg && (step->msg->accel_bind_type & ACCEL_BIND_VERBOSE))
    described.command_line.show_binding = true;
  return described;
}
