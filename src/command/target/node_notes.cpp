#include "command/target/node_notes.h"

#include "base/files.h"

namespace pinfold {
namespace {

std::string notes_path(const ConfiguredNode& configured, const char* topic) {
  return formatted("{}/pinfold-{}.{}", configured.spool_directory(), configured.node, topic);
}

}  // namespace

// The file has the occasion on its first line, and then a key and a value on each, with a tab between them.
NodeNotes read_node_notes(const ConfiguredNode& configured, const char* topic, const std::string& occasion) {
  std::string content;
  try {
    content = read_file(notes_path(configured, topic));
  } catch (const Error&) {
    return {};
  }
  const auto lines = split(content, "\n");
  if (lines.empty() || lines.front() != printable(occasion)) return {};
  NodeNotes notes;
  for (std::size_t at = 1; at < lines.size(); ++at) {
    const auto fields = split(lines[at], "\t");
    if (fields.size() == 2) notes.emplace(fields[0], fields[1]);
  }
  return notes;
}

void write_node_notes(const ConfiguredNode& configured, const char* topic, const std::string& occasion,
                      const NodeNotes& notes) {
  std::string content = printable(occasion) + "\n";
  for (const auto& [key, value] : notes) content += formatted("{}\t{}\n", printable(key), printable(value));
  replace_file(notes_path(configured, topic), content, 0644);
}

}  // namespace pinfold
