#include "command/check/waivers.h"

#include <algorithm>

#include "command/slurmconf/hosts.h"

namespace pinfold {

Waivers::Waivers(const WaiverOptions& options, ConfigFiles& files, const std::string& slurm_conf) {
  ConfigFiles disk;
  const bool is_named = !options.file.empty();
  const std::string path = is_named ? options.file : path_beside(slurm_conf, kIgnoreFile);
  const std::string* content = is_named ? disk.find(path) : files.find(path);
  if (is_named && content == nullptr) throw Error("cannot open {}: {}", path, errno_text(ENOENT));
  if (content != nullptr) read(path, *content);
  for (const std::string& list : options.lists) {
    for (const std::string_view code : split(list, ",")) from_options_.insert(code_named(code));
  }
}

// Each line has a code, and then perhaps a list of the nodes that it is for.
void Waivers::read(const std::string& path, std::string_view content) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (content.starts_with(kByteOrderMark)) content.remove_prefix(kByteOrderMark.size());
  std::size_t hosts = 0;
  Line line{path, 0, {}};
  for (const std::string_view text : lines_of(content)) {
    ++line.number;
    const auto fields = split(text.substr(0, text.find('#')), kBlanks);
    if (fields.empty()) continue;
    line.blame([&] {
      const Code code = code_named(fields.front());
      if (fields.size() > 2) throw Error("expected a code and one list of nodes, with any reason after a #");
      if (fields.size() == 1) {
        for_all_.insert(code);
      } else {
        for (std::string& node : expand_hosts(fields.back(), hosts))
          nodes_of_code_[code].insert(std::move(node));
      }
    });
  }
}

Codes Waivers::codes_for(const std::string& node) const {
  Codes codes = codes_in_file(node);
  codes.insert(from_options_.begin(), from_options_.end());
  return codes;
}

Codes Waivers::codes_in_file(const std::string& node) const {
  Codes codes = for_all_;
  for (const auto& [code, nodes] : nodes_of_code_) {
    if (nodes.contains(node)) codes.insert(code);
  }
  return codes;
}

void waive(CheckResult& result, const Codes& codes) {
  const auto is_waived = [&](const Finding& finding) { return codes.contains(finding.code); };
  for (Findings* list : {&result.findings, &result.advice}) {
    std::ranges::copy_if(*list, std::back_inserter(result.ignored), is_waived);
    std::erase_if(*list, is_waived);
  }
}

}  // namespace pinfold
