#include "command/verbs/plan_drawing.h"

#include <map>

#include "command/verbs/output.h"
#include "model/locality.h"
#include "place/cells.h"
#include "place/gpu_shares.h"
#include "place/nics.h"
#include "report/binding.h"

namespace pinfold {
namespace {

constexpr std::size_t kCoresInRow = 16;

struct Label {
  std::string text;
  CpuSet beside;
};

std::vector<Label> device_labels(const FencedStep& step) {
  const Node& node = step.node;
  std::vector<Label> labels;
  for (const Gres& gpu : gpus_in_runtime_order(node.devices, step.grants(), step.request.gpu_variables)) {
    labels.push_back(
        {formatted("GPU {}", labels.size()), cpus_beside(node.machine, gpu.device(node.devices))});
  }
  for (const std::size_t at : fast_nics(node, step.nics())) {
    labels.push_back({"NIC " + nic_name(step.nics()[at]), step.nics()[at].pci.cpus});
  }
  return labels;
}

// Removes from `labels` the devices whose CPUs are all among `cpus`, and returns their text.
std::string take_labels(std::vector<Label>& labels, const CpuSet& cpus) {
  std::vector<std::string> taken;
  std::erase_if(labels, [&](const Label& label) {
    const bool here = !label.beside.empty() && label.beside.within(cpus);
    if (here) taken.push_back(label.text);
    return here;
  });
  return taken.empty() ? "" : "   " + join(taken, ", ");
}

std::string occupant(const CpuSet& step_cpus, const Placement& plan, const CpuSet& core) {
  std::string shown = core.meets(step_cpus) ? "." : "-";
  bool taken = false;
  for (const TaskPlacement& task : plan.tasks) {
    if (!task.cpus.meets(core)) continue;
    if (std::exchange(taken, true)) return "+";
    shown = std::to_string(&task - plan.tasks.data());
  }
  return shown;
}

std::vector<std::string> draw_cell(const Node& node, const CpuSet& step_cpus, const Placement& plan,
                                   const Cell& cell, std::vector<Label>& labels) {
  const std::size_t width = std::to_string(plan.tasks.size() - 1).size() + 1;
  std::vector<std::string> rows;
  for (std::size_t at = 0; at < cell.slots.size(); ++at) {
    if (at % kCoresInRow == 0) {
      const std::string cores = at == 0 ? "cores " + node.machine.cores_of(cell.cpus).list() : "";
      rows.push_back(formatted("    {:<14}", cores));
    }
    rows.back() += formatted("{:>{}}", occupant(step_cpus, plan, cell.slots[at]), width);
  }
  rows.front() += take_labels(labels, cell.cpus);
  return rows;
}

}  // namespace

void draw_node(const FencedStep& step, const Placement& plan) {
  const Node& node = step.node;
  const CpuSet& step_cpus = step.fence.cpus.step;
  const Topology& topology = node.machine.topology();
  const std::vector<Cell> cells =
      cut_into_slots(topology, node.machine.cpus_of(node.machine.all_cores()), {}).cells;
  std::vector<Label> labels = device_labels(step);

  // A device is named in the smallest part of the node that has all of its CPUs, so the rows choose first.
  std::vector<std::vector<std::string>> rows;
  rows.reserve(cells.size());
  for (const Cell& cell : cells) rows.push_back(draw_cell(node, step_cpus, plan, cell, labels));
  // A NUMA node that has only memory gets no heading, so it must take no label.
  std::map<std::size_t, std::string> numa_headings{{topology.numa_nodes.size(), "  no NUMA node"}};
  for (const Cell& cell : cells) {
    if (numa_headings.contains(cell.numa_node)) continue;
    const NumaNode& home = topology.numa_nodes.at(cell.numa_node);
    numa_headings[cell.numa_node] = formatted("  NUMA node {}{}", home.id, take_labels(labels, home.cpus));
  }

  print_line(
      message("A row is a cache. Each core shows its task: . is idle, + has several, - is not the step's."));
  for (std::size_t at = 0; at < cells.size(); ++at) {
    const Cell& cell = cells[at];
    const bool new_socket = at == 0 || cells[at - 1].package != cell.package;
    if (new_socket) {
      print_line(
          formatted("socket {}{}", cell.package, take_labels(labels, topology.packages.at(cell.package))),
          Tint::bold);
    }
    if (new_socket || cells[at - 1].numa_node != cell.numa_node) print_line(numa_headings[cell.numa_node]);
    for (const std::string& row : rows[at]) print_line(row);
  }
  for (const Label& label : labels) print_line("elsewhere or unknown: " + label.text, Tint::yellow);
}

}  // namespace pinfold
