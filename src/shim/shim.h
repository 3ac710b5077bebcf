/* What the shim's files share. They copy fields and forward calls; the core decides. */
#pragma once

#include "pinfold/abi.h"
#include "slurm.h"

/* The step of this slurmstepd, from pre_setuid on. */
extern stepd_step_rec_t* this_step;

extern const struct pinfold_host slurm_host;

/* describe.c. Strings stay Slurm's, but for the step's v1_job_cgroup, which the caller frees. */
struct pinfold_node describe_node(void);
struct pinfold_step describe_step(void);

/* credential.c */
unsigned slurmctld_cores(slurm_cred_t* credential);
/* Returns the value for PINFOLD_MASK_CORES_VARIABLE, which the caller frees. NULL if nothing was changed. */
char* show_affinity_the_real_cores(slurm_cred_t* credential);

/* epilog.c. Slurm must have its own copy back before it frees the step. */
bool share_task_epilog(void);
void cancel_task_epilog(void);
void return_task_epilog(void);

/* environment.c */
const char* job_variable(const char* name);
const char* gpu_variable(const char* name);
bool set_variable(const char* name, const char* value);
void keep_gpu_variables(void);

/* gres.c */
size_t list_devices(enum pinfold_level level, unsigned task, const struct pinfold_device** devices);
size_t list_gres_records(const struct pinfold_gres_record** records);
void spell_out_accel_bind(void);

/* masks.c */
void set_masks(const char* masks);
void choose_devices_from(unsigned task, const char* mask);
void swap_device_masks(void);
void show_slurm_its_own_masks(void); /* in a task, before Slurm sets its GPU variables */
void print_own_mask(unsigned task);

/* slurmctld.c */
enum pinfold_gres_flag ask_gres_flag(void);
bool drain_node(const char* reason);
void end_step_everywhere(void);
