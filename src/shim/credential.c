/* This node's cores in a launch's credential, inside slurmd. */
#include "pinfold/cores.h"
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

static void move_bits(bitstr_t* bitmap, struct node_bits bits, const bool* allocated, const unsigned* real) {
  bitstr_t* before = bit_copy(bitmap);
  bit_nclear(bitmap, bits.first, bits.first + bits.count - 1);
  for (unsigned core = 0; core < bits.count; core++) {
    if (allocated[core] && bit_test(before, bits.first + core)) bit_set(bitmap, bits.first + real[core]);
  }
  FREE_NULL_BITMAP(before);
}

/* task/affinity makes its masks from the unpacked bitmaps: the step's, or on 22.05 the job's for a batch
 * script. slurmstepd gets the signed original. */
void show_affinity_the_real_cores(slurm_cred_t* credential) {
  struct pinfold_launch launch = {0};
  launch.device_count = list_credential_devices(credential, &launch.devices);

  const slurm_cred_arg_t* job = slurm_cred_get_args(credential);
  const struct node_bits bits = find_node_bits(job);
  if (has_bits(job->job_core_bitmap, bits) && has_bits(job->step_core_bitmap, bits)) {
    bool* allocated = xcalloc(bits.count, sizeof *allocated);
    unsigned* real = xcalloc(bits.count, sizeof *real);
    for (unsigned core = 0; core < bits.count; core++)
      allocated[core] = bit_test(job->job_core_bitmap, bits.first + core);
    launch.job_id = job->step_id.job_id;
    launch.cores = bits.count;
    launch.allocated = allocated;
    launch.own_core_spec = job->job_core_spec != NO_VAL16;
    if (pinfold_daemon_claim(&launch, real)) {
      move_bits(job->job_core_bitmap, bits, allocated, real);
      move_bits(job->step_core_bitmap, bits, allocated, real);
    }
    xfree(allocated);
    xfree(real);
  }
  slurm_cred_unlock_args(credential);
}
