/* The tasks' CPU masks. task/affinity applies them, and from 23.02 Slurm also chooses each task's devices by
 * them. A task that pinfold moves must keep its devices, so Slurm is shown the old masks while it chooses. */
#include <sched.h>
#include <unistd.h>

#include "shim.h"

#if SLURM_SINCE(23, 2)

static task_cpus_t** device_masks;

static task_cpus_t* parse_mask(const char* mask) {
#if SLURM_SINCE(26, 5)
  return task_str_to_cpuset(mask);
#else
  task_cpus_t* cpus = xmalloc(sizeof *cpus);
  task_str_to_cpuset(cpus, mask);
  return cpus;
#endif
}

void choose_devices_from(unsigned task, const char* mask) {
  if (!device_masks) device_masks = xcalloc(this_step->node_tasks, sizeof(task_cpus_t*));
  device_masks[task] = parse_mask(mask);
}

/* Exchanges the tasks' masks with those from which their devices are to be chosen. */
void swap_device_masks(void) {
  for (unsigned task = 0; device_masks && task < this_step->node_tasks; task++) {
    task_cpus_t* real = this_step->task[task]->cpu_set;
    this_step->task[task]->cpu_set = device_masks[task];
    device_masks[task] = real;
  }
}

/* Where task/affinity ran first, it has read the string already. */
static void update_parsed_masks(const char* masks) {
  char* copy = xstrdup(masks);
  char* rest = NULL;
  const char* mask = strtok_r(copy, ",", &rest);
  for (unsigned task = 0; task < this_step->node_tasks && this_step->task[task]->cpu_set; task++) {
    xfree(this_step->task[task]->cpu_set);
    this_step->task[task]->cpu_set = parse_mask(mask);
    mask = strtok_r(NULL, ",", &rest);
    if (!mask) mask = strtok_r(strcpy(copy, masks), ",", &rest);
  }
  xfree(copy);
}

#else /* Devices that depend on the CPUs are chosen from the running task's affinity. */

void choose_devices_from(unsigned task, const char* mask) {}
void swap_device_masks(void) {}
static void update_parsed_masks(const char* masks) {}

#endif

static bool masks_are_replaced;

__attribute__((hot)) void show_slurm_its_own_masks(void) {
  if (masks_are_replaced) swap_device_masks();
}

void set_masks(const char* masks) {
  masks_are_replaced = true;
  xfree(this_step->cpu_bind);
  this_step->cpu_bind = xstrdup(masks);
  this_step->cpu_bind_type = (this_step->cpu_bind_type & ~CPU_BIND_MAP) | CPU_BIND_MASK;
  update_parsed_masks(masks);
}

/* Without task/affinity, prints its line for --cpu-bind=verbose from the task's own process. The line says
 * MASK, since nothing has applied the kind of binding that the user named. */
void print_own_mask(unsigned task) {
  const cpu_bind_type_t type = this_step->cpu_bind_type;
  this_step->task[task]->pid = getpid();
  this_step->cpu_bind_type = CPU_BIND_VERBOSE | CPU_BIND_MASK;
#if SLURM_SINCE(26, 5)
  task_cpus_t* cpus = xgetaffinity(0);
  if (cpus) task_slurm_chkaffinity(cpus, this_step, 0, task);
  xfree(cpus);
#else
  task_cpus_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) task_slurm_chkaffinity(&cpus, this_step, 0, task);
#endif
  this_step->cpu_bind_type = type;
}
