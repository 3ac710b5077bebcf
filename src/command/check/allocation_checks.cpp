// Finds devices that Slurm counts but never allocates to a job. Under ConstrainDevices no job can open them.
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

// no_consume on one item of Gres= applies to all items of that name. There is no edit, since jobs that now
// share a device would have to queue for it.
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

// There is no edit, since another select plugin changes how every node is shared.
void check_whole_nodes(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  if (!configured.selects_whole_nodes() || !has_devices_of(configured, "gpu")) return;
  if (node.has_error(Code::settings_conflict)) return;  // that finding already asks for select/cons_tres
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
