// Remedies as changes to config files. A change that follows from hardware must affect only the nodes that
// have that hardware, so a line that also has other nodes is split.
#pragma once

#include "command/slurmconf/configured_node.h"
#include "rules/finding.h"

namespace pinfold {

using Edits = std::vector<Edit>;

// Replaces the line for all of its nodes. If the replacement has no settings, the old line becomes a comment.
Edit replace_line(const Line& old, const std::vector<Line>& replacement);
inline Edit set_on_line(const Line& line, const Setting& setting) {
  return replace_line(line, {line.with({setting})});
}
// Changes the key's line, or else adds one at the end of the file. An empty value removes the setting.
Edit set_key(const Keys& keys, const Setting& setting);

// Writes these settings on the node line, for this node alone. A dynamic node has no line to edit.
Edits set_for_node(const ConfiguredNode& configured, const Settings& settings);

struct Rewrite {
  Line old;
  std::vector<Line> replacement;
};
// Rewrites lines of gres.conf, all of one Name=, for this node alone. No edits if dynamic nodes may use one
// of the lines, since the split line could not name them.
Edits rewrite_gres_for_node(const ConfiguredNode& configured, const std::vector<Rewrite>& rewrites);

}  // namespace pinfold
