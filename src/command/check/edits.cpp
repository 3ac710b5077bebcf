#include "command/check/edits.h"

#include <algorithm>

#include "command/slurmconf/cluster.h"

namespace pinfold {
namespace {

// For a key whose list has one item for each node, such as NodeAddr=. It gives `own` the items of the nodes
// for which `is_own` is true, and leaves the others in `rest`.
void divide_list(const char* key, const std::vector<bool>& is_own, Line& own, Line& rest) {
  const std::string text = rest.find(key).value_or("");
  const bool is_bare_range = same_ignoring_case(key, "Port") && !text.starts_with('[') && !text.empty();
  const std::vector<std::string> items = expand_hosts(is_bare_range ? "[" + text + "]" : text);
  if (items.size() < is_own.size()) return;
  std::vector<std::string> own_items;
  std::vector<std::string> other_items;
  for (std::size_t at = 0; at < is_own.size(); ++at)
    (is_own[at] ? own_items : other_items).push_back(items[at]);
  own = own.with({{key, compress_hosts(own_items)}});
  rest = rest.with({{key, compress_hosts(other_items)}});
}

// The nodes that the edit is for, in the order of the config, so that their names compress to ranges.
std::vector<std::string> own_nodes(const ConfiguredNode& configured) {
  if (configured.stands_for.size() == 1) return {configured.node};
  std::vector<std::string> nodes;
  std::ranges::copy_if(configured.cluster->node_names(), std::back_inserter(nodes),
                       [&](const std::string& node) { return configured.stands_for.contains(node); });
  return nodes;
}

Line for_nodes(const Line& line, const std::vector<std::string>& nodes) {
  Line named = line.without("NodeName");
  named.settings.insert(named.settings.begin(), {"NodeName", compress_hosts(nodes)});
  return named;
}

// The other nodes that use this line of gres.conf. Without a NodeName=, those whose Gres= has its Name=.
std::vector<std::string> other_users(const ConfiguredNode& configured, const Line& line) {
  std::vector<std::string> nodes;
  if (const auto list = line.find("NodeName")) {
    nodes = expand_hosts(*list);
  } else {
    for (const NodeLine& node_line : configured.cluster->node_lines()) {
      if (std::ranges::count(node_line.gres(), line.find("Name").value_or(""), &DeclaredGres::name) == 0)
        continue;
      std::ranges::move(expand_hosts(node_line.line.settings.front().value), std::back_inserter(nodes));
    }
  }
  std::erase_if(nodes, [&](const std::string& node) { return configured.stands_for.contains(node); });
  return nodes;
}

// Slurm numbers the devices of lines without NodeName= first. So if one line gets a NodeName=, the other
// lines of its Name= need one too, or the devices would be renumbered.
void name_the_nodes_on_other_lines(const ConfiguredNode& configured, const std::vector<Rewrite>& rewrites,
                                   Edits& edits) {
  for (const Line& line : configured.gres_conf) {
    if (!line.starts_with("Name") || line.find("Name") != rewrites.front().old.find("Name")) continue;
    if (std::ranges::any_of(rewrites, [&](const Rewrite& each) { return each.old.is_at(line); })) continue;
    std::vector<std::string> nodes = other_users(configured, line);
    std::ranges::move(own_nodes(configured), std::back_inserter(nodes));
    edits.push_back(replace_line(line, {for_nodes(line, nodes)}));
  }
}

}  // namespace

Edit replace_line(const Line& old, const std::vector<Line>& replacement) {
  Edit edit{old.file, old.number, old.number + old.continuations, {}};
  for (const Line& line : replacement) {
    if (!line.settings.empty()) edit.corrected_lines.push_back(line.text());
  }
  if (edit.corrected_lines.empty()) edit.corrected_lines.push_back("# " + old.text());
  return edit;
}

Edit set_key(const Keys& keys, const Setting& setting) {
  const Line& line = keys.line(setting.key);
  return setting.value.empty() ? replace_line(line, {}) : set_on_line(line, setting);
}

Edits set_for_node(const ConfiguredNode& configured, const Settings& settings) {
  if (configured.dynamic) return {};
  const Line& line = configured.node_line.line;
  Line own = line.with(settings);
  std::vector<bool> is_own;
  for (const std::string& node : expand_hosts(line.settings.front().value)) {
    is_own.push_back(configured.stands_for.contains(node));
  }
  if (std::ranges::count(is_own, false) == 0) return {replace_line(line, {own})};

  Line rest = line;
  for (const char* key : {"NodeName", "NodeHostname", "NodeAddr", "BcastAddr", "Port"}) {
    line.blame([&] { divide_list(key, is_own, own, rest); });
  }
  return {replace_line(line, {rest, own})};
}

Edits rewrite_gres_for_node(const ConfiguredNode& configured, const std::vector<Rewrite>& rewrites) {
  if (!configured.wants_gres_edits) return {};
  Edits edits;
  bool splits_a_line_for_all = false;
  for (const auto& [old, replacement] : rewrites) {
    const bool is_for_all = !old.find("NodeName");
    if (is_for_all && configured.cluster->takes_dynamic_nodes()) return {};
    const std::vector<std::string> others = other_users(configured, old);
    if (others.empty()) {
      edits.push_back(replace_line(old, replacement));
      continue;
    }
    splits_a_line_for_all = splits_a_line_for_all || is_for_all;
    std::vector<Line> lines{for_nodes(old, others)};
    for (const Line& line : replacement) lines.push_back(for_nodes(line, own_nodes(configured)));
    edits.push_back(replace_line(old, lines));
  }
  if (splits_a_line_for_all) name_the_nodes_on_other_lines(configured, rewrites, edits);
  return edits;
}

}  // namespace pinfold
