/* Draining a node. It needs only libslurm's public calls. */
#include "pinfold/slurmctld.h"

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>

enum pinfold_drain_result pinfold_drain(const char* node_name, const char* reason) {
  node_info_msg_t* nodes = NULL;
  if (slurm_load_node_single(&nodes, (char*)node_name, SHOW_ALL) != SLURM_SUCCESS) return PINFOLD_NOT_DRAINED;
  if (nodes->record_count != 1) return PINFOLD_NOT_DRAINED;
  const node_info_t* node = nodes->node_array;
  const bool is_down = (node->node_state & NODE_STATE_BASE) == NODE_STATE_DOWN;
  if (is_down || (node->node_state & (NODE_STATE_DRAIN | NODE_STATE_FAIL))) return PINFOLD_OUT_OF_SERVICE;
  /* A pending reboot has a reason too. On any other node in service it is stale: Slurm 24.11 keeps the reason
   * of a resumed node until its next job. */
  const bool reboots = node->node_state & NODE_STATE_REBOOT_REQUESTED;
  if (reboots && node->reason && *node->reason) reason = node->reason;
  update_node_msg_t update;
  slurm_init_update_node_msg(&update);
  update.node_names = (char*)node_name;
  update.node_state = NODE_STATE_DRAIN;
  update.reason = (char*)reason;
  return slurm_update_node(&update) == SLURM_SUCCESS ? PINFOLD_DRAINED : PINFOLD_NOT_DRAINED;
}
