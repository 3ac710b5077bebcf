/* This node's cores in a launch's credential, inside slurmd. */
#include "shim.h"

/* The bitmaps have the cores of all of the job's nodes in a row. */
struct node_bits {
  unsigned first, count;
};

static struct node_bits find_node_bits(const slurm_cred_arg_t* job) {
  struct node_bits bits = {0, 0};
  long nodes_before = nodelist_find(job->job_hostlist, conf->node_name);
  /* The counts are run-length encoded. */
  for (unsigned run = 0; nodes_before >= 0 && run < job->core_array_size; run++) {
    const long nodes = job->sock_core_rep_count[run];
    bits.count = (unsigned)job->sockets_per_node[run] * job->cores_per_socket[run];
    bits.first += bits.count * (unsigned)(nodes_before < nodes ? nodes_before : nodes);
    nodes_before -= nodes;
  }
  return bits;
}

unsigned slurmctld_cores(slurm_cred_t* credential) {
  const unsigned cores = find_node_bits(slurm_cred_get_args(credential)).count;
  slurm_cred_unlock_args(credential);
  return cores;
}

static bool has_bits(bitstr_t* bitmap, struct node_bits bits) {
  return bitmap && bits.count > 0 && bits.first + bits.count <= bit_size(bitmap);
}

static void move_bits(bitstr_t* bitmap, struct node_bits bits, const unsigned* from, const unsigned* to,
                      size_t count) {
  bitstr_t* before = bit_copy(bitmap);
  bit_nclear(bitmap, bits.first, bits.first + bits.count - 1);
  for (size_t at = 0; at < count; at++) {
    if (bit_test(before, bits.first + from[at])) bit_set(bitmap, bits.first + to[at]);
  }
  FREE_NULL_BITMAP(before);
}

static char* move_step_cores(const slurm_cred_arg_t* job, struct node_bits bits) {
  unsigned* abstract = xcalloc(bits.count, sizeof *abstract);
  unsigned* real = xcalloc(bits.count, sizeof *real);
  size_t count = 0;
  for (unsigned core = 0; core < bits.count; core++) {
    if (!bit_test(job->job_core_bitmap, bits.first + core)) continue;
    abstract[count] = real[count] = core;
    count++;
  }
  pinfold_daemon_look_up(job->step_id.job_id, real, count);

  char* pairs = NULL;
  bool fits = true; /* slurmctld may count fewer cores than the node has */
  for (size_t at = 0; at < count; at++) fits = fits && real[at] < bits.count;
  if (fits) {
    move_bits(job->step_core_bitmap, bits, abstract, real, count);
    for (size_t at = 0; at < count; at++) xstrfmtcat(pairs, "%s%u>%u", at ? "," : "", abstract[at], real[at]);
  }
  xfree(abstract);
  xfree(real);
  return pairs;
}

/* task/affinity reads the step's unpacked bitmap, and slurmstepd gets the signed original. */
char* show_affinity_the_real_cores(slurm_cred_t* credential) {
  const slurm_cred_arg_t* job = slurm_cred_get_args(credential);
  const struct node_bits bits = find_node_bits(job);
  const bool has_cores = has_bits(job->job_core_bitmap, bits) && has_bits(job->step_core_bitmap, bits);
  char* pairs = has_cores ? move_step_cores(job, bits) : NULL;
  slurm_cred_unlock_args(credential);
  return pairs;
}
