/* The one seam between the C shim and the C++ core: plain structs in, a table of host calls out.
 * No exception crosses it. Functions that return bool return false on failure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "pinfold/release.h"
#include "pinfold/settings.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PINFOLD_UNSET UINT64_MAX

/* cgroup.conf */
struct pinfold_cgroup_config {
  bool constrain_cores, constrain_devices, constrain_ram, constrain_swap, constrain_kmem;
  float allowed_ram_percent, allowed_swap_percent, max_ram_percent, max_swap_percent, max_kmem_percent;
  float allowed_kmem_bytes; /* negative where unset */
  uint64_t min_ram_mib, min_kmem_mib;
  uint64_t swappiness; /* or PINFOLD_UNSET */
};

struct pinfold_node {
  struct pinfold_release release;
  const char *name, *spool_dir, *task_plugins, *gres_types, *cgroup_mount;
  unsigned sockets, cores_per_socket, threads_per_core, cpus;
  const uint16_t* cpu_table; /* slurmd's own map, abstract thread to kernel CPU */
  size_t cpu_table_size;
  unsigned hardware_threads_per_core; /* as slurmd found them; 0 where slurmstepd is not told */
  /* Before 24.05 slurmstepd is not told these three. */
  bool l3_as_socket, numa_as_socket, allows_efficiency_cores;
  unsigned reserved_core_count;
  const char* reserved_threads;
  bool reserves_first_cores;
  uint64_t memory_mib;
  bool runs_affinity_first, schedules_sockets;
  bool schedules_memory, enforces_binding_by_default, accounts_by_cgroup, logs_devices;
  struct pinfold_cgroup_config cgroup;
  struct pinfold_settings settings;
};

enum pinfold_usage_option { PINFOLD_AS_THE_SITE, PINFOLD_SHOWN, PINFOLD_HIDDEN };

/* What the user gave srun, salloc or sbatch for the SPANK plugin. */
struct pinfold_command_line {
  bool show_binding;   /* or --accel-bind=v */
  const char* options; /* of --pinfold, as the user typed them; NULL without that option */
  enum pinfold_usage_option show_usage;
};

enum pinfold_step_kind {
  PINFOLD_TASKS,
  PINFOLD_BATCH,
  PINFOLD_EXTERN,
  PINFOLD_INTERACTIVE,
  PINFOLD_LAUNCHER
};

/* How to read pinfold_step.cpu_bind. */
enum pinfold_cpu_bind { PINFOLD_UNBOUND, PINFOLD_BIND_MASKS, PINFOLD_BIND_CPUS, PINFOLD_BIND_OTHER };

struct pinfold_step {
  enum pinfold_step_kind kind;
  uint32_t job_id;
  const char* id; /* a number, or batch, and so on */
  uid_t user_id;
  const char* user_name;     /* may be NULL */
  const char* v1_job_cgroup; /* where cgroup v1 puts the job, the same for each controller */
  const char *job_cores, *step_cores;
  unsigned slurmctld_cores; /* how many cores slurmctld believes the node to have; 0 in a batch step */
  bool own_core_spec, has_no_allocation;
  bool in_job_namespace; /* true under namespace/linux, except in the extern step */
  uint64_t job_memory_mib, step_memory_mib;
  unsigned tasks, cpus_per_task;
  bool gave_cpus_per_task;
  unsigned reserved_threads; /* --thread-spec */
  char* const* command;      /* the program and its arguments, up to a NULL; may be NULL */
  unsigned threads_per_core; /* --threads-per-core or --hint=nomultithread; 0 without */
  enum pinfold_cpu_bind cpu_bind_kind;
  const char* cpu_bind;
  const char* asked_cpu_bind; /* the kind that the user asked for, if any */
  bool asked_placement;       /* a --mem-bind that names NUMA nodes, or a second level of --distribution */
  const char* asked_mem_bind; /* the kind of --mem-bind, if any */
  const char* device_bind;    /* --gpu-bind or --tres-bind, if tasks may differ in devices */
  bool binds_closest;         /* --accel-bind=g or n, where device_bind does not say so */
  bool shares_devices;        /* --gres-flags=allow-task-sharing */
  bool needs_task_cgroups;    /* Slurm itself watches each task's cgroup */
  struct pinfold_command_line command_line;
};

struct pinfold_device {
  const char* path;
  unsigned major, minor, index;
  bool block, allocated;
};

struct pinfold_gres_record {
  const char *name, *cores;
  unsigned count;
  bool multiple_files;
};

struct pinfold_memory_limits {
  uint64_t hard, soft;
  uint64_t with_swap, kernel, swappiness; /* or PINFOLD_UNSET */
};

enum pinfold_controller { PINFOLD_CPUSET, PINFOLD_MEMORY, PINFOLD_DEVICES };
enum pinfold_level { PINFOLD_NODE, PINFOLD_JOB, PINFOLD_STEP, PINFOLD_TASK };
enum pinfold_severity { PINFOLD_INFO, PINFOLD_WARNING, PINFOLD_ERROR };
enum pinfold_gres_flag {
  PINFOLD_NO_ANSWER,
  PINFOLD_NO_FLAG,
  PINFOLD_ENFORCE_BINDING,
  PINFOLD_DISABLE_BINDING
};

/* "JOB:FLAG", where srun has asked slurmctld once for all of a step's nodes. */
#define PINFOLD_GRES_FLAG_VARIABLE "SLURM_PINFOLD_GRES_FLAG"

/* Tells slurmstepd for which cores task/affinity made a launch's masks: "ABSTRACT>REAL,...", or "-" for
 * slurmctld's. slurmd replaces any value of the user's, and slurmstepd unsets it. */
#define PINFOLD_MASK_CORES_VARIABLE "SLURM_PINFOLD_MASK_CORES"

/* slurmd sets these in its own environment, which each slurmstepd inherits. A job cannot change them. */
#define PINFOLD_SPOOL_VARIABLE "PINFOLD_SPOOL_DIRECTORY"
#define PINFOLD_NODE_VARIABLE "PINFOLD_NODE_NAME"

/* What the core asks of Slurm. A task is named by its index on this node. */
struct pinfold_host {
  void (*log)(enum pinfold_severity severity, const char* text);

  /* Each array lasts until the next call for an array of its type. */
  size_t (*devices)(enum pinfold_level level, unsigned task, const struct pinfold_device** devices);
  /* Under allow-task-sharing, the devices that Slurm names in a task's GPU variables. */
  size_t (*named_devices)(unsigned task, const struct pinfold_device** devices);
  size_t (*gres_records)(const struct pinfold_gres_record** records);

  bool (*can_limit_swap)(void);
  bool (*can_load_device_program)(void);
  bool (*open_controller)(enum pinfold_controller controller);
  bool (*create_groups)(enum pinfold_controller controller);
  bool (*destroy_groups)(enum pinfold_controller controller);
  bool (*move_to_step)(enum pinfold_controller controller, pid_t pid);
  bool (*move_to_task)(enum pinfold_controller controller, unsigned owner, pid_t pid);
  bool (*set_memory)(enum pinfold_level level, const struct pinfold_memory_limits* limits);
  bool (*add_to_filter)(enum pinfold_level level, unsigned task, const struct pinfold_device* device);
  bool (*load_filter)(enum pinfold_level level, unsigned task);
  void (*watch_oom)(void);
  bool (*count_oom_kills)(uint64_t* kills); /* works once, and only if the watch began */

  unsigned (*rank)(unsigned task);
  void (*set_cpu_frequency)(const char* cpus);
  /* Replaces the lists of cores that SPANK plugins are told. */
  void (*set_cores)(const char* job, const char* step);
  /* Replaces the masks that task/affinity will apply. */
  void (*set_masks)(const char* masks);
  /* From now on, Slurm chooses this task's devices as if it ran on these CPUs. */
  void (*choose_devices_from)(unsigned task, const char* mask);

  /* NULL where a variable is not set: in the job's environment, or by Slurm for the step's GPUs. */
  const char* (*job_variable)(const char* name);
  const char* (*gpu_variable)(const char* name);
  /* For all tasks before the fork, or in one task. A NULL value unsets it. */
  bool (*set_variable)(const char* name, const char* value);
  void (*keep_gpu_variables)(void); /* in a task */

  /* These wait for slurmctld. */
  enum pinfold_gres_flag (*gres_flag)(void);
  bool (*drain)(const char* reason);
};

/* In slurmd. `slurmctld_cores` is as in pinfold_step. */
bool pinfold_daemon_start(const struct pinfold_host* host, const struct pinfold_node* node);
/* Once the SPANK plugin has read plugstack.conf, which is after pinfold_daemon_start. */
void pinfold_daemon_settings(const struct pinfold_node* node);
void pinfold_daemon_launch(const struct pinfold_node* node, unsigned slurmctld_cores);
/* False while choose-cores is off and no job is moved. */
bool pinfold_daemon_maps_cores(void);
/* If the job runs on the node, replaces each of its abstract cores, which are in order, by the real one. */
void pinfold_daemon_look_up(uint32_t job_id, unsigned* cores, size_t count);

/* In slurmstepd, in this order. If one of the first three returns false, no task will start. */
bool pinfold_step_prepare(const struct pinfold_host* host, const struct pinfold_node* node,
                          const struct pinfold_step* step);
bool pinfold_task_admit(unsigned task, pid_t pid); /* for each task */
bool pinfold_step_fence_tasks(void);               /* after the last */
bool pinfold_task_may_start(unsigned task);        /* in the task's own process */
bool pinfold_task_ended_in_oom(unsigned task, bool failed);
bool pinfold_step_finish(void);

bool pinfold_step_adopt(pid_t pid);
bool pinfold_step_shrink_memory(uint64_t job_mib, uint64_t step_mib);

/* Whether steps get memory limits, so that slurmstepd must be kept from the OOM killer. */
bool pinfold_limits_memory(const struct pinfold_node* node);

#ifdef __cplusplus
}
#endif
