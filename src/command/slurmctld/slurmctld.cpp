// Every call runs in a child process, which exits without freeing what it was sent.
#include "command/slurmctld/slurmctld.h"

#include <slurm/slurm.h>

#include "command/process/child.h"
#include "pinfold/slurmctld.h"

namespace pinfold {
namespace {

std::string text_of(const char* field) { return field == nullptr ? "" : field; }

const node_info_t* load_node(const std::string& slurm_conf, std::string node) {
  slurm_init(slurm_conf.c_str());
  node_info_msg_t* nodes = nullptr;
  const bool found = slurm_load_node_single(&nodes, node.data(), SHOW_ALL | SHOW_DETAIL) == SLURM_SUCCESS &&
                     nodes->record_count == 1 && nodes->node_array->name != nullptr;
  return found ? nodes->node_array : nullptr;
}

bool runs_on(const node_info_t& node, std::string_view host) {
  const std::string hostname = text_of(node.node_hostname);
  return node.name != nullptr && hostname.substr(0, hostname.find('.')) == host;
}

// Slurm cannot be asked for a node by its host. Fetching every node is the last resort, as it loads
// slurmctld.
const node_info_t* load_node_of_host(const std::string& slurm_conf, std::string_view host,
                                     std::span<const std::string> earlier_names) {
  for (const std::string& name : earlier_names) {
    const node_info_t* node = load_node(slurm_conf, name);
    if (node != nullptr && runs_on(*node, host)) return node;
  }
  node_info_msg_t* nodes = nullptr;
  if (slurm_load_node(0, &nodes, SHOW_ALL) != SLURM_SUCCESS) return nullptr;
  for (const node_info_t& node : std::span(nodes->node_array, nodes->record_count)) {
    if (runs_on(node, host)) return &node;
  }
  return nullptr;
}

// Until a node has registered, slurmctld knows only what slurm.conf says of it.
bool has_registered(const node_info_t& node) {
  const std::uint32_t base = node.node_state & NODE_STATE_BASE;
  const bool is_up = base == NODE_STATE_IDLE || base == NODE_STATE_ALLOCATED || base == NODE_STATE_MIXED;
  return is_up && node.slurmd_start_time != 0 &&
         (node.node_state & (NODE_STATE_NO_RESPOND | NODE_STATE_INVALID_REG)) == 0;
}

// From a text such as "gpu:a:2(S:0),gpu:b:2(S:1,3),nic:1". Nothing where it has no GPUs.
std::optional<IdSet<unsigned>> gpu_sockets_in(std::string_view gres) {
  std::optional<IdSet<unsigned>> sockets;
  while (!gres.empty()) {
    const std::size_t name_end = std::min(gres.find_first_of(",("), gres.size());
    const bool has_sockets = gres.substr(name_end).starts_with("(S:");
    const std::size_t end = has_sockets ? std::min(gres.find(')'), gres.size()) : name_end;
    if (gres.starts_with("gpu:")) {
      if (!sockets) sockets.emplace();
      if (has_sockets) *sockets |= IdSet<unsigned>::parse(gres.substr(name_end + 3, end - name_end - 3));
    }
    gres.remove_prefix(std::min(end + 1, gres.size()));
  }
  return sockets;
}

}  // namespace

std::optional<SlurmctldNode> ask_slurmctld(const std::string& slurm_conf, const std::string& node) {
  const auto answer = output_of([&] {
    const node_info_t* record = load_node(slurm_conf, node);
    if (record == nullptr) return false;
    // A comma follows each list, so that an empty list is still a field.
    print_to(stdout, "{} {} {} {} {} {}, {}, {},", record->sockets, record->cores, record->threads,
             record->cpus, record->core_spec_cnt, text_of(record->cpu_spec_list), text_of(record->gres_used),
             has_registered(*record) ? text_of(record->gres) : "");
    return true;
  });
  if (!answer) return std::nullopt;
  const auto fields = split(*answer, " ");
  const auto count = [&](std::size_t at) { return to_number<unsigned>(fields.at(at)).value_or(0); };
  return SlurmctldNode{{count(0), count(1), count(2), count(3)},
                       {count(4), ThreadSet::parse(fields.at(5))},
                       std::string(fields.at(6)),
                       gpu_sockets_in(fields.at(7))};
}

std::optional<std::string> ask_node_line(const std::string& slurm_conf, const std::string& name,
                                         std::span<const std::string> earlier_names) {
  return output_of([&] {
    const node_info_t* record = load_node(slurm_conf, name);
    if (record == nullptr) record = load_node_of_host(slurm_conf, name, earlier_names);
    if (record == nullptr) return false;
    print_to(stdout, "NodeName={} CPUs={} Sockets={} CoresPerSocket={} ThreadsPerCore={} RealMemory={}",
             text_of(record->name), record->cpus, record->sockets, record->cores, record->threads,
             record->real_memory);
    if (record->cpu_spec_list != nullptr) {
      print_to(stdout, " CpuSpecList={}", text_of(record->cpu_spec_list));
    } else if (record->core_spec_cnt > 0) {
      print_to(stdout, " CoreSpecCount={}", record->core_spec_cnt);
    }
    if (record->gres != nullptr) print_to(stdout, " Gres=\"{}\"", text_of(record->gres));
    return true;
  });
}

std::optional<std::string> ask_drain_reason(const std::string& slurm_conf, const std::string& node) {
  return output_of([&] {
    const node_info_t* record = load_node(slurm_conf, node);
    if (record == nullptr || (record->node_state & NODE_STATE_BASE) == NODE_STATE_DOWN) return false;
    if ((record->node_state & (NODE_STATE_DRAIN | NODE_STATE_FAIL)) != NODE_STATE_DRAIN) return false;
    print_to(stdout, "{}", text_of(record->reason));
    return true;
  });
}

bool drain(const std::string& slurm_conf, const std::string& node, const std::string& reason) {
  const auto answer = output_of([&] {
    slurm_init(slurm_conf.c_str());
    const pinfold_drain_result result = pinfold_drain(node.c_str(), reason.c_str());
    if (result == PINFOLD_DRAINED) print_to(stdout, "drained");
    return result != PINFOLD_NOT_DRAINED;
  });
  if (!answer) throw Error("slurmctld did not accept the request to drain the node");
  return !answer->empty();
}

void undrain(const std::string& slurm_conf, const std::string& node) {
  const auto answer = output_of([&] {
    const node_info_t* record = load_node(slurm_conf, node);
    if (record == nullptr) return false;
    update_node_msg_t update;
    slurm_init_update_node_msg(&update);
    update.node_names = record->name;
    update.node_state = NODE_STATE_UNDRAIN;
    return slurm_update_node(&update) == SLURM_SUCCESS;
  });
  if (!answer) throw Error("slurmctld did not accept the request to resume the node");
}

}  // namespace pinfold
