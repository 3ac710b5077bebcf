#include "command/check/edits.h"

#include <algorithm>

#include "command/slurmconf/cluster.h"

namespace pinfold {
namespace {

// Slurm pairs some lists with the names, one by one. This takes a node's item from `rest` for `own`.
void divide_list(const char* key, std::size_t position, std::size_t nodes, Line& own, Line& rest) {
  const std::string text = rest.find(key).value_or("");
  const bool is_bare_range = same_word(key, "Port") && !text.starts_with('[') && !text.empty();
  std::vector<std::string> items = HostList(is_bare_range ? "[" + text + "]" : text).names();
  if (items.size() < nodes) return;
  own = own.with({{key, items[position]}});
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(position));
  rest = rest.with({{key, compress_hosts(items)}});
}

Line for_nodes(const Line& line, const std::vector<std::string>& nodes) {
  Line named = line.without("NodeName");
  named.settings.insert(named.settings.begin(), {"NodeName", compress_hosts(nodes)});
  return named;
}

// Of a line for all nodes, those are the ones that have its GRES.
std::vector<std::string> other_users(const Site& site, const Line& line) {
  std::vector<std::string> nodes;
  if (const auto list = line.find("NodeName")) {
    nodes = HostList(*list).names();
  } else {
    for (const NodeLine& node_line : site.cluster->node_lines()) {
      if (std::ranges::count(node_line.gres(), line.find("Name").value_or(""), &DeclaredGres::name) == 0)
        continue;
      std::ranges::move(HostList(node_line.line.settings.front().value).names(), std::back_inserter(nodes));
    }
  }
  std::erase(nodes, site.node);
  return nodes;
}

// Slurm numbers the devices of lines for all nodes first. So once one of them gets a NodeName=, all must.
void name_the_nodes_of_siblings(const Site& site, const std::vector<Rewrite>& rewrites, Edits& edits) {
  for (const Line& line : site.gres_conf) {
    if (!line.starts_with("Name") || line.find("Name") != rewrites.front().old.find("Name")) continue;
    if (std::ranges::any_of(rewrites, [&](const Rewrite& each) { return each.old.is_at(line); })) continue;
    std::vector<std::string> nodes = other_users(site, line);
    nodes.push_back(site.node);
    edits.push_back(replace_line(line, {for_nodes(line, nodes)}));
  }
}

}  // namespace

Edit replace_line(const Line& old, const std::vector<Line>& fresh) {
  Edit edit{old.file, old.number, old.number + old.continuations, {}};
  for (const Line& line : fresh) {
    if (!line.settings.empty()) edit.corrected_lines.push_back(line.text());
  }
  if (edit.corrected_lines.empty()) edit.corrected_lines.push_back("# " + old.text());
  return edit;
}

Edit set_key(const Keys& keys, const Setting& setting) {
  const Line& line = keys.line(setting.key);
  if (setting.value.empty()) return replace_line(line, {});
  return replace_line(line, {line.with({setting})});
}

Edits set_for_node(const Site& site, const std::vector<Setting>& settings) {
  if (site.dynamic) return {};
  const Line& line = site.node_line.line;
  Line own = line.with(settings);
  const std::vector<std::string> nodes = HostList(line.settings.front().value).names();
  if (nodes.size() == 1) return {replace_line(line, {own})};

  Line rest = line;
  const auto position = static_cast<std::size_t>(std::ranges::find(nodes, site.node) - nodes.begin());
  for (const char* key : {"NodeName", "NodeHostname", "NodeAddr", "BcastAddr", "Port"}) {
    line.blame([&] { divide_list(key, position, nodes.size(), own, rest); });
  }
  return {replace_line(line, {rest, own})};
}

Edits rewrite_gres_for_node(const Site& site, const std::vector<Rewrite>& rewrites) {
  Edits edits;
  bool splits_a_line_for_all = false;
  for (const auto& [old, fresh] : rewrites) {
    const bool is_for_all = !old.find("NodeName");
    if (is_for_all && site.cluster->takes_dynamic_nodes()) return {};
    const std::vector<std::string> others = other_users(site, old);
    if (others.empty()) {
      edits.push_back(replace_line(old, fresh));
      continue;
    }
    splits_a_line_for_all = splits_a_line_for_all || is_for_all;
    std::vector<Line> lines{for_nodes(old, others)};
    for (const Line& line : fresh) lines.push_back(for_nodes(line, {site.node}));
    edits.push_back(replace_line(old, lines));
  }
  if (splits_a_line_for_all) name_the_nodes_of_siblings(site, rewrites, edits);
  return edits;
}

}  // namespace pinfold
