// Links= of gres.conf. slurmctld reads each item as one for a GPU of the node, and the -1 as the GPU's own.
#include <map>

#include "command/check/inspection.h"
#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

std::string links_of(const GresLine& gres) {
  return gres.line.find("Links").value_or(gres.line.find("Link").value_or(""));
}

void report_links(Inspection& node, const GresLine& gres, std::string text, std::string remedy) {
  const Rewrite rewrite{gres.line, {gres.line.without("Links").without("Link")}};
  node.add({"gres-count", About::gres_conf, std::move(text), std::move(remedy)}, gres.line,
           rewrite_gres_for_node(node.site, {rewrite}));
}

// Null where gres.conf has no GPU of that number.
const GresLine* line_of_gpu(const Site& site, std::size_t gpu) {
  std::size_t counted = 0;
  for (const GresLine& gres : site.gres) {
    if (gres.name != "gpu") continue;
    counted += gres.count();
    if (gpu < counted) return &gres;
  }
  return nullptr;
}

// Once a job has a GPU, Slurm passes over the one that this GPU has its -1 for. That does no harm if the
// marked GPU was taken before it. From 24.05, Slurm passes over it only among the GPUs of one socket.
bool shuts_out_marked_gpu(const Inspection& node, const GresLine& gres, std::size_t first,
                          std::size_t marked) {
  const Site& site = node.site;
  const GresLine* other = line_of_gpu(site, marked);
  const bool heeds_mark = site.allocator == "select/cons_tres" && !site.autodetects && gres.name == "gpu";
  if (!heeds_mark || other == nullptr || node.has_wrong_shape()) return false;

  const CoreSet own_sockets = node.registered.whole_sockets(gres.cores);
  const CoreSet marked_sockets = node.registered.whole_sockets(other->cores);
  const bool comes_later = marked > first;
  if (node.config.release.version >= release_number(24, 5))
    return comes_later && own_sockets == marked_sockets;
  return comes_later || (!marked_sockets.empty() && !own_sockets.within(marked_sockets));
}

}  // namespace

void check_links(Inspection& node) {
  const Site& site = node.site;
  std::map<std::string, std::size_t> counted;
  for (const GresLine& gres : site.gres) {
    const std::size_t first = counted[gres.name];
    counted[gres.name] += gres.count();
    const std::string links = links_of(gres);
    const auto items = split(links, ",");
    const std::uint64_t declared = site.declared_count(gres.name);
    const bool slurmd_sends_them = declared > 0 && std::ranges::count(items, "-1") == 1;
    if (!slurmd_sends_them || !slurmctld_records_lines(site, gres.name)) continue;

    const auto marked = static_cast<std::size_t>(std::ranges::find(items, "-1") - items.begin());
    if (items.size() > declared) {
      report_links(node, gres,
                   message("Links= has {} items for {} of GRES {}, so slurmctld marks the node invalid",
                           items.size(), declared, gres.name),
                   message("give it one for each, or take it out"));
    } else if (shuts_out_marked_gpu(node, gres, first, marked)) {
      report_links(
          node, gres,
          message("Links= of GPU {} has its -1 for GPU {}, so jobs that need both can fail", first, marked),
          message("give each GPU a line with its own Links=, or take it out"));
    }
  }
}

}  // namespace pinfold
