// Devices that Slurm counts and never gives to a job. A fence around them shuts out every job.
#include "command/check/context.h"

namespace pinfold {
namespace {

bool has_devices_of(const ConfiguredNode& configured, std::string_view name) {
  if (configured.declared_count(name) == 0) return false;
  return (name == "gpu" && configured.autodetects) ||
         std::ranges::count(configured.gres, name, &GresLine::name) > 0;
}

Finding unallocated(const CheckContext& node, std::string_view cause, std::string_view name, Remedy remedy) {
  return {
      Code::gres_unallocated,
      message("with {}, Slurm gives no job a device of GRES {}, so under ConstrainDevices none can open one",
              cause, name),
      std::move(remedy), error_if(node.config.cgroup.constrain_devices)};
}

// On one item, the flag holds for all of that name. No edit, since jobs that share a device would then queue
// for it.
void check_no_consume(CheckContext& node) {
  const std::string written = node.configured.node_line.find("Gres").value_or("");
  for (const std::string_view item : split(written, ",")) {
    const std::string_view name = item.substr(0, item.find(':'));
    if (lower(item).find(":no_consume") == std::string::npos || !has_devices_of(node.configured, name))
      continue;
    const std::string remedy = message(
        "take no_consume out of {}. Each device then goes to one job, unless jobs ask for shards", item);
    return node.add_on_node_line(unallocated(node, "no_consume", name, remedy));
  }
}

// No edit, since another select plugin changes how every node is shared.
void check_whole_nodes(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  if (!configured.selects_whole_nodes() || !has_devices_of(configured, "gpu")) return;
  if (node.has_error(Code::settings_conflict)) return;  // its remedy is select/cons_tres already
  const std::string remedy =
      message("use select/cons_tres, and OverSubscribe=EXCLUSIVE on partitions that give out whole nodes");
  node.add(unallocated(node, configured.allocator, "gpu", remedy), configured.slurm.line("SelectType"));
}

}  // namespace

void check_allocation(CheckContext& node) {
  check_whole_nodes(node);
  check_no_consume(node);
}

}  // namespace pinfold
