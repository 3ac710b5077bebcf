#include "command/slurmconf/plugstack.h"

namespace pinfold {
namespace {

struct PlugstackReader {
  ConfigFiles& files;
  std::size_t opened = 0;
  std::vector<PlugstackLine> lines{};

  std::string_view content_of(const std::string& path) try {
    const std::string* content = files.find(path);
    return content == nullptr ? std::string_view() : *content;
  } catch (const Error&) {
    return {};
  }

  void read(const std::string& path, std::size_t depth) {
    if (depth > kDeepestInclude || ++opened > kMostIncludes) return;
    Line line{path, 0, {}};
    for (const std::string_view text : lines_of(content_of(path))) {
      ++line.number;
      const auto fields = split(text.substr(0, text.find('#')), " \t");
      if (fields.size() < 2) continue;
      const std::string name(fields[1]);
      const bool is_include = fields[0] == "include";
      const bool is_listed = is_include ? fields.size() > 2 : name.ends_with("spank_pinfold.so");
      if (is_listed) lines.push_back({line, is_include, {fields.begin() + 2, fields.end()}});
      if (!is_include) continue;
      const std::string pattern = files.moved_path(path_beside(path, name));
      for (const std::string& included : files.matching(pattern)) read(included, depth + 1);
    }
  }
};

}  // namespace

std::vector<PlugstackLine> read_plugstack(ConfigFiles& files, const std::string& path) {
  PlugstackReader reader{files};
  reader.read(files.moved_path(path), 0);
  return std::move(reader.lines);
}

}  // namespace pinfold
