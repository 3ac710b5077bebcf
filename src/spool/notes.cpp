// Each line has a topic, a key and a value, with tabs between them. The empty key holds the occasion.
#include "spool/notes.h"

#include "spool/step_records.h"

namespace pinfold {
namespace {

constexpr const char* kNotesKind = "notes";

std::string all_notes(const Spool& spool) { return read_if_possible(spool.path(kNotesKind)).value_or(""); }

}  // namespace

Notes read_notes(const Spool& spool, const char* topic, const std::string& occasion) {
  const std::string start = formatted("{}\t", topic);
  const std::string text = all_notes(spool);
  Notes notes;
  for (std::string_view line : split(text, "\n")) {
    if (!line.starts_with(start)) continue;
    line.remove_prefix(start.size());
    const std::size_t tab = line.find('\t');
    notes.emplace(line.substr(0, tab), line.substr(tab + 1));
  }
  if (notes[""] != printable(occasion)) return {};
  notes.erase("");
  return notes;
}

void write_notes(const Spool& spool, const char* topic, const std::string& occasion, const Notes& notes) {
  const auto lock = lock_notes(spool);
  const std::string start = formatted("{}\t", topic);
  const std::string before = all_notes(spool);
  std::string text = formatted("{}\t{}\n", start, printable(occasion));
  for (const auto& [key, value] : notes)
    text += formatted("{}{}\t{}\n", start, printable(key), printable(value));
  for (const std::string_view line : split(before, "\n")) {
    if (!line.starts_with(start)) text += formatted("{}\n", line);
  }
  replace_file(spool.path(kNotesKind), text, 0644);
}

std::vector<std::string> nodes_with_notes(const std::string& directory) {
  std::vector<std::string> nodes;
  for (const std::string& name : list_directory(directory)) {
    if (auto node = Spool::node_of(name, kNotesKind)) nodes.push_back(std::move(*node));
  }
  return nodes;
}

}  // namespace pinfold
