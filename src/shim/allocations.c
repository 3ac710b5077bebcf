/* Reads slurmctld's records of jobs and steps for the command. It runs in a child that exits, so frees
 * nothing. */
#include "pinfold/slurmctld.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "public_api.h"

#ifdef HAVE_SLURM_SOURCE
/* With this header first, internal names stand for those under which libslurm exports them. */
#define USE_ALIAS 1
#include "src/common/slurm_xlator.h"

#include "src/common/job_resources.h"
#include "src/common/xmalloc.h"
#endif

/* -1 where the list does not have the node. */
static int position_in(const char* nodes, const char* node) {
  if (!nodes) return -1;
  void* list = slurm_hostlist_create(nodes);
  if (!list) return -1;
  const int position = slurm_hostlist_find(list, node);
  slurm_hostlist_destroy(list);
  return position;
}

#ifdef HAVE_SLURM_SOURCE
/* One bitmap has the cores of all of the job's nodes in turn. Nodes of one shape in a row share an entry. */
static void print_cores(const job_resources_t* resources, uint32_t position) {
  bitoff_t first = 0;
  bitoff_t cores = 0;
  for (uint32_t shape = 0;; shape++) {
    const uint32_t nodes = resources->sock_core_rep_count[shape];
    cores = (bitoff_t)resources->sockets_per_node[shape] * resources->cores_per_socket[shape];
    if (position < nodes) break;
    first += cores * nodes;
    position -= nodes;
  }
  first += cores * position;
  if (first + cores > bit_size(resources->core_bitmap)) return;
  printf(" cores=");
  for (bitoff_t core = 0; core < cores; core++) {
    if (bit_test(resources->core_bitmap, first + core)) printf("%d,", (int)core);
  }
}

static void print_gres(const slurm_job_info_t* job, uint32_t position) {
  const bool has_none = !job->gres_total || !job->gres_total[0];
  if (position < job->gres_detail_cnt) {
    printf(" gres=%s", job->gres_detail_str[position] ? job->gres_detail_str[position] : "");
  } else if (has_none) {
    printf(" gres=");
  }
}

static void print_share(const slurm_job_info_t* job, const char* node) {
  job_resources_t* resources = job->job_resrcs;
  if (!resources || xsize(resources) != sizeof *resources) return; /* the headers are another release's */
  const int position = position_in(resources->nodes, node);
  if (position < 0 || (uint32_t)position >= resources->nhosts) return;
  if (!resources->core_bitmap || !resources->sock_core_rep_count || !resources->cpus) return;
  const uint64_t memory_mib = resources->memory_allocated ? resources->memory_allocated[position] : 0;
  printf(" cpus=%u memory=%" PRIu64, resources->cpus[position], memory_mib);
  print_cores(resources, (uint32_t)position);
  print_gres(job, (uint32_t)position);
}
#endif

bool pinfold_print_allocation(const char* node, uint32_t job_id) {
  job_info_msg_t* answer = NULL;
  if (load_job(&answer, job_id, SHOW_ALL | SHOW_DETAIL | SHOW_LOCAL) != SLURM_SUCCESS) {
    return errno == ESLURM_INVALID_JOB_ID;
  }
  for (uint32_t at = 0; at < answer->record_count; at++) {
    const slurm_job_info_t* job = &answer->job_array[at];
    const uint32_t state = job->job_state & JOB_STATE_BASE;
    const bool holds_nodes = state == JOB_RUNNING || state == JOB_SUSPENDED;
    if (job->job_id != job_id || !holds_nodes || position_in(job->nodes, node) < 0) continue;
    printf(" user=%u", job->user_id);
    if (job->array_job_id != 0) printf(" alias=%u_%u", job->array_job_id, job->array_task_id);
    if (job->het_job_id != 0) printf(" alias=%u+%u", job->het_job_id, job->het_job_offset);
#ifdef HAVE_SLURM_SOURCE
    print_share(job, node);
#endif
  }
  return true;
}

void pinfold_print_steps(uint32_t job_id) {
  job_step_info_response_msg_t* answer = NULL;
#if SLURM_SINCE(25, 11)
  slurm_step_id_t wanted = SLURM_STEP_ID_INITIALIZER;
  wanted.job_id = job_id;
  if (slurm_get_job_steps(&wanted, &answer, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS) return;
#else
  if (slurm_get_job_steps(0, job_id, NO_VAL, &answer, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS) return;
#endif
  for (uint32_t at = 0; answer && at < answer->job_step_count; at++) {
    const job_step_info_t* step = &answer->job_steps[at];
#if SLURM_SINCE(25, 5)
    const char* tres = step->tres_fmt_alloc_str;
#else
    const char* tres = step->tres_alloc_str;
#endif
    if (!tres || step->step_id.job_id != job_id) continue;
    printf(" step_%u", step->step_id.step_id);
    if (step->step_id.step_het_comp != NO_VAL) printf("+%u", step->step_id.step_het_comp);
    printf("=%s", tres);
  }
}
