#include "command/live/slurmctld.h"

#include <slurm/slurm.h>

#include "command/live/child.h"

namespace pinfold {
namespace {

// In a child, which exits without freeing the record.
const node_info_t* load_node(const std::string& slurm_conf, std::string node) {
  slurm_init(slurm_conf.c_str());
  node_info_msg_t* nodes = nullptr;
  const bool found = slurm_load_node_single(&nodes, node.data(), SHOW_ALL) == SLURM_SUCCESS &&
                     nodes->record_count == 1 && nodes->node_array->name != nullptr;
  return found ? nodes->node_array : nullptr;
}

}  // namespace

std::optional<SlurmctldNode> ask_slurmctld(const std::string& slurm_conf, const std::string& node) {
  const auto answer = output_of([&] {
    const node_info_t* record = load_node(slurm_conf, node);
    if (record == nullptr) return false;
    print_to(stdout, "{} {} {} {} {} {},", record->sockets, record->cores, record->threads, record->cpus,
             record->core_spec_cnt, record->cpu_spec_list == nullptr ? "" : record->cpu_spec_list);
    return true;
  });
  if (!answer) return std::nullopt;
  const auto fields = split(*answer, " ");
  const auto count = [&](std::size_t at) { return to_number<unsigned>(fields.at(at)).value_or(0); };
  return SlurmctldNode{{count(0), count(1), count(2), count(3)}, {count(4), ThreadSet::parse(fields.at(5))}};
}

bool drain(const std::string& slurm_conf, const std::string& node, const std::string& reason) {
  const auto answer = output_of([&] {
    const node_info_t* record = load_node(slurm_conf, node);
    if (record == nullptr) return false;
    if ((record->node_state & (NODE_STATE_DRAIN | NODE_STATE_FAIL)) != 0 ||
        (record->node_state & NODE_STATE_BASE) == NODE_STATE_DOWN) {
      return true;
    }
    std::string text = reason;
    update_node_msg_t update;
    slurm_init_update_node_msg(&update);
    update.node_names = record->name;
    update.node_state = NODE_STATE_DRAIN;
    update.reason = text.data();
    print_to(stdout, "drained");
    return slurm_update_node(&update) == SLURM_SUCCESS;
  });
  if (!answer) throw Error("slurmctld did not take the request to drain the node");
  return !answer->empty();
}

}  // namespace pinfold
