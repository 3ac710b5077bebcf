// Remedies as changes to config files. A change that follows from hardware is only for the nodes that have
// it, so it splits a line that has others too.
#pragma once

#include "command/slurmconf/configured_node.h"
#include "rules/finding.h"

namespace pinfold {

using Edits = std::vector<Edit>;

// For every node that the line holds for. A line that has nothing left becomes a comment.
Edit replace_line(const Line& old, const std::vector<Line>& replacement);
inline Edit set_on_line(const Line& line, const Setting& setting) {
  return replace_line(line, {line.with({setting})});
}
// Where the key is set, or else at the end of the file. An empty value takes it out.
Edit set_key(const Keys& keys, const Setting& setting);

// None for a dynamic node, which has no line.
Edits set_for_node(const ConfiguredNode& configured, const Settings& settings);

struct Rewrite {
  Line old;
  std::vector<Line> replacement;
};
// Lines of gres.conf, all of one Name=. None where dynamic nodes, which cannot be named, share one of them.
Edits rewrite_gres_for_node(const ConfiguredNode& configured, const std::vector<Rewrite>& rewrites);

}  // namespace pinfold
