#include "command/fleet/fleet_check.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "command/fleet/hardware_folder.h"

namespace pinfold {
namespace {

// With more groups than this, as where each node has its own RealMemory=, edits of gres.conf would take
// minutes to make. They would also contradict each other, since many groups share each line.
constexpr std::size_t kMostGroupsWithGresEdits = 100;

// Nodes that need only one check, since they have the same kind, hardware and waivers.
struct Group {
  std::size_t kind = 0;
  std::optional<std::size_t> entry;  // of the hardware folder
  Codes waived;
  std::vector<NodeIndex> nodes{};
  std::string made_up{};  // a synthetic topology, if their hardware is unknown
  CheckResult result{};
};

// A synthetic topology that fits a node line. Each socket is one NUMA node and one cache, so it fits under
// any SlurmdParameters.
std::string machine_that_fits(const Geometry& line) {
  // hwloc is slow if a level has many objects. A line with CPUs= alone fits any machine with enough CPUs.
  if (line.sockets > 256 && line.threads() == line.sockets)
    return formatted("package:1 [numa] l3:1 group:{} group:8 core:32 pu:1", (line.sockets + 255) / 256);
  return formatted("package:{} [numa] l3:1 core:{} pu:{}", line.sockets, line.cores_per_socket,
                   line.threads_per_core);
}

// Only the first node of a group is checked. The others may share its config lines, or have their own lines
// with the same settings. This finds those from the first node's.
class GroupLines {
 public:
  GroupLines(const Cluster& cluster, const std::vector<NodeIndex>& nodes) {
    for (const NodeIndex node : nodes) {
      const std::string& name = cluster.node_names()[node];
      std::vector<const Line*> own{&cluster.line_of(name).line};
      for (const std::size_t index : cluster.gres_indexes_of(name))
        own.push_back(&cluster.gres_lines()[index]);
      alike_.resize(own.size());
      for (std::size_t at = 0; at < own.size(); ++at) alike_[at].insert(own[at]);
      if (of_first_node_.empty()) of_first_node_ = own;
    }
  }

  // That line of the first node, and the matching lines of the other nodes.
  LineNumbers like(const std::string& file, std::size_t number) const {
    LineNumbers lines;
    lines[file].add(static_cast<unsigned>(number));
    if (const auto* alike = find(file, number)) {
      for (const Line* line : *alike) lines[line->file].add(static_cast<unsigned>(line->number));
    }
    return lines;
  }

  bool is_for_all(const Edit& edit) const {
    const auto* alike = find(edit.file, edit.line);
    return alike == nullptr || alike->size() == 1;
  }

 private:
  const std::set<const Line*>* find(const std::string& file, std::size_t number) const {
    for (std::size_t at = 0; at < of_first_node_.size(); ++at) {
      if (of_first_node_[at]->number == number && of_first_node_[at]->file == file) return &alike_[at];
    }
    return nullptr;
  }

  std::vector<const Line*> of_first_node_;
  std::vector<std::set<const Line*>> alike_;  // for each of those, the matching lines of all nodes
};

class FleetChecker {
 public:
  // Unless it is null, `machine` is the hardware of all nodes.
  FleetChecker(const Cluster& cluster, const std::string& folder, TargetNode* machine)
      : cluster_(cluster), kinds_(cluster), folder_(folder, kinds_), machine_(machine) {}

  FleetResult run(const std::string& node_list, const Waivers& waivers) {
    const std::vector<NodeIndex> nodes = choose_nodes(node_list);
    form_groups(nodes, waivers);
    check_groups();
    add_shared_findings();
    for (const Group& group : groups_) add_findings(group);

    FleetResult result;
    result.release = cluster_.release().version;
    result.node_count = nodes.size();
    result.findings = findings_.list(kinds_);
    result.advice = advice_.list(kinds_);
    result.ignored = ignored_.list(kinds_);
    result.unused_hardware = folder_.unused();
    add_kinds_and_gaps(result);
    return result;
  }

 private:
  std::vector<NodeIndex> choose_nodes(const std::string& list) const {
    if (list.empty()) {
      if (!cluster_.node_names().empty()) return kinds_.find(cluster_.node_names());
      cluster_.slurm().line("NodeName").reject(Error("the config has no NodeName line"));
    }
    const std::vector<std::string> names = expand_hosts(list);
    for (const std::string& name : names) cluster_.require({name});
    const std::vector<NodeIndex> named = kinds_.find(names);
    const std::set<NodeIndex> each_once(named.begin(), named.end());
    if (each_once.empty()) throw Error("'{}' is not a list of names such as n[1-4],login", list);
    return {each_once.begin(), each_once.end()};
  }

  void form_groups(const std::vector<NodeIndex>& nodes, const Waivers& waivers) {
    std::map<std::tuple<std::size_t, std::optional<std::size_t>, Codes>, std::size_t> indexes;
    for (const NodeIndex node : nodes) {
      const std::string& name = cluster_.node_names()[node];
      Group group{kinds_.kind_of(node), folder_.entry_for(node), waivers.codes_for(name)};
      const auto [index, is_new] =
          indexes.emplace(std::tuple(group.kind, group.entry, group.waived), groups_.size());
      if (is_new) {
        if (machine_ == nullptr && !group.entry)
          group.made_up = machine_that_fits(cluster_.line_of(name).geometry());
        groups_.push_back(std::move(group));
      }
      groups_[index->second].nodes.push_back(node);
    }
  }

  // A topology is large, so only one is loaded at a time.
  void check_groups() {
    std::map<std::pair<std::optional<std::size_t>, std::string>, std::vector<Group*>> by_hardware;
    for (Group& group : groups_) by_hardware[{group.entry, group.made_up}].push_back(&group);
    for (const auto& [hardware, groups] : by_hardware) {
      std::optional<TargetNode> loaded;
      if (hardware.first) loaded = folder_.load(*hardware.first);
      TargetNode& target = loaded ? *loaded : machine_for(*groups.front());
      target.release = cluster_.release().version;
      forget_transient_facts(target.facts);
      if (!installed_.plugins) installed_.plugins = target.facts.plugins;
      for (Group* group : groups) check_group(target, *group);
    }
  }

  TargetNode& machine_for(const Group& group) {
    if (machine_ != nullptr) return *machine_;
    // The latest one is kept, since each trial of an edit asks for it again.
    static std::pair<std::string, std::optional<TargetNode>> latest;
    if (latest.first == group.made_up) return *latest.second;
    Sources sources;
    sources.topology = group.made_up;
    const Line& line = cluster_.line_of(cluster_.node_names()[group.nodes.front()]).line;
    latest = {group.made_up, line.blame([&] { return load_hardware(sources); })};
    return *latest.second;
  }

  void check_group(TargetNode& target, Group& group) const {
    const std::vector<std::string>& names = cluster_.node_names();
    ConfiguredNode configured = cluster_.configured({names[group.nodes.front()]});
    for (const NodeIndex node : group.nodes) configured.stands_for.insert(names[node]);
    const auto was_seen = [&](NodeIndex node) { return machine_ != nullptr || folder_.has_own_entry(node); };
    configured.stands_for_unseen = !std::ranges::all_of(group.nodes, was_seen);
    configured.wants_gres_edits = groups_.size() <= kMostGroupsWithGresEdits;
    set_config(target, std::move(configured));
    group.result = check_node(target);
    waive(group.result, group.waived);
  }

  // The findings of check_cluster affect every node, whichever line they are on.
  void add_shared_findings() {
    for (const Finding& finding : check_cluster(cluster_, installed_)) {
      const auto [division, is_new] = nodes_by_waiver_.try_emplace(finding.code);
      auto& [affected, waived] = division->second;
      for (std::size_t at = 0; is_new && at < groups_.size(); ++at) {
        std::ranges::copy(groups_[at].nodes,
                          std::back_inserter(groups_[at].waived.contains(finding.code) ? waived : affected));
      }
      LineNumbers lines;
      lines[finding.file].add(static_cast<unsigned>(finding.line));
      if (!affected.empty()) findings_.add(finding, affected, lines);
      if (!waived.empty()) ignored_.add(finding, waived, lines);
    }
  }

  void add_findings(const Group& group) {
    const GroupLines lines(cluster_, group.nodes);
    const auto add_each = [&](const Findings& findings, MergedFindings& merged) {
      for (Finding finding : findings) {
        const auto is_for_all = [&](const Edit& edit) { return lines.is_for_all(edit); };
        if (!std::ranges::all_of(finding.edits, is_for_all)) finding.edits.clear();
        merged.add(finding, group.nodes, lines.like(finding.file, finding.line));
      }
    };
    add_each(group.result.findings, findings_);
    add_each(group.result.advice, advice_);
    add_each(group.result.ignored, ignored_);
  }

  void add_kinds_and_gaps(FleetResult& result) const {
    std::set<std::size_t> kinds;
    std::map<std::size_t, std::vector<NodeIndex>> bare_kinds;
    std::map<std::vector<std::string>, std::vector<NodeIndex>> gaps;
    for (const Group& group : groups_) {
      kinds.insert(group.kind);
      const bool is_bare = !group.made_up.empty();
      std::vector<NodeIndex>& nodes = is_bare ? bare_kinds[group.kind] : gaps[group.result.not_checked];
      nodes.insert(nodes.end(), group.nodes.begin(), group.nodes.end());
    }
    result.kind_count = kinds.size();
    for (const auto& [kind, nodes] : bare_kinds) result.without_hardware.push_back(kinds_.list(nodes));
    for (const auto& [not_checked, nodes] : gaps) result.gaps.push_back({kinds_.list(nodes), not_checked});
  }

  const Cluster& cluster_;
  Kinds kinds_;
  HardwareFolder folder_;
  TargetNode* machine_;
  std::vector<Group> groups_;
  HostFacts installed_;  // only the installed plugins, from the first capture that lists them

  // For each code of a shared finding, the nodes that do not ignore it and those that do.
  std::map<Code, std::array<std::vector<NodeIndex>, 2>> nodes_by_waiver_;
  MergedFindings findings_;
  MergedFindings advice_;
  MergedFindings ignored_;
};

}  // namespace

FleetResult check_nodes(const Cluster& cluster, const NodeSelection& selection, const Waivers& waivers) {
  return FleetChecker(cluster, selection.hardware_folder, selection.machine).run(selection.nodes, waivers);
}

}  // namespace pinfold
