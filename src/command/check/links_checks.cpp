// Links= of gres.conf has an item for each GPU of the node, and its -1 marks the line's own GPU.
#include "command/check/context.h"
#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

void report_links(CheckContext& node, const GresLine& gres, std::string text, std::string remedy) {
  node.add_with_rewrites({Code::bad_links, std::move(text), std::move(remedy)},
                         {{gres.line, {gres.line.without("Links").without("Link")}}});
}

// Whether a misplaced -1 keeps a job from getting both GPUs. Once Slurm has picked `gpu` for a job, it skips
// the GPU that the -1 marks. That does no harm if it picked the marked GPU first. From 24.05, it skips it
// only if both are on one socket.
bool shuts_out(const CheckContext& node, const GresDevice& gpu, const GresDevice& marked) {
  const CoreSet own_sockets = node.registered.whole_sockets(gpu.cores);
  const CoreSet marked_sockets = node.registered.whole_sockets(marked.cores);
  const bool comes_later = marked.index > gpu.index;
  if (node.release.version >= release_number(24, 5)) return comes_later && own_sockets == marked_sockets;
  return comes_later || (!marked_sockets.empty() && !own_sockets.within(marked_sockets));
}

void check_mark(CheckContext& node, unsigned record, std::size_t marked_index) {
  const ConfiguredNode& configured = node.configured;
  const GresLine& gres = configured.gres[record];
  const bool heeds_mark =
      configured.allocator == "select/cons_tres" && !configured.autodetects && gres.name == "gpu";
  if (!heeds_mark || node.has_wrong_shape()) return;

  const auto first_of_line = std::ranges::find(node.devices, record, &GresDevice::record);
  const auto marked = std::ranges::find_if(node.devices, [&](const GresDevice& device) {
    return device.name == "gpu" && device.index == marked_index;
  });
  if (marked == node.devices.end() || !shuts_out(node, *first_of_line, *marked)) return;
  report_links(node, gres,
               message("Links= of GPU {} has its -1 for GPU {}, so jobs that need both can fail",
                       first_of_line->index, marked->index),
               message("give each GPU a line with its own Links=, or take it out"));
}

}  // namespace

void check_links(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  for (unsigned record = 0; record < configured.gres.size(); ++record) {
    const GresLine& gres = configured.gres[record];
    const auto items = split(gres.links, ",");
    const std::uint64_t declared = configured.declared_count(gres.name);
    const bool slurmd_sends_them = declared > 0 && std::ranges::count(items, "-1") == 1;
    if (!slurmd_sends_them || !slurmctld_records_lines(configured, gres.name)) continue;

    if (items.size() > declared) {
      report_links(node, gres,
                   message("Links= has {} items for {} of GRES {}, so slurmctld marks the node invalid",
                           items.size(), declared, gres.name),
                   message("give it one for each, or take it out"));
    } else {
      const auto mark = std::ranges::find(items, "-1");
      check_mark(node, record, static_cast<std::size_t>(mark - items.begin()));
    }
  }
}

}  // namespace pinfold
