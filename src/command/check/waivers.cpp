#include "command/check/waivers.h"

#include <algorithm>

#include "command/check/catalog.h"
#include "command/slurmconf/hosts.h"

namespace pinfold {

std::set<std::string> read_waivers(const std::string& path, std::string_view content,
                                   const std::string& node) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (content.starts_with(kByteOrderMark)) content.remove_prefix(kByteOrderMark.size());
  std::set<std::string> codes;
  std::size_t hosts = 0;
  for (Line line{path, 1, {}}; !content.empty(); ++line.number) {
    const std::string_view text = content.substr(0, content.find('\n'));
    content.remove_prefix(std::min(text.size() + 1, content.size()));
    const auto words = split(text.substr(0, text.find('#')), kBlanks);
    if (words.empty()) continue;
    line.blame([&] {
      const std::string code(explanation_of(words.front()).code);
      if (words.size() > 2) throw Error("expected a code and one list of nodes, with any reason after a #");
      const HostList nodes(words.size() == 2 ? words.back() : node);
      hosts += nodes.size();
      if (hosts > kMostHosts) throw Error("the config names more than the limit of {} hosts", kMostHosts);
      if (std::ranges::count(nodes.names(), node) > 0) codes.insert(code);
    });
  }
  return codes;
}

void waive(CheckResult& result, const std::set<std::string>& codes) {
  const auto is_waived = [&](const Finding& finding) { return codes.contains(finding.code); };
  for (Findings* list : {&result.findings, &result.advice}) {
    std::ranges::copy_if(*list, std::back_inserter(result.ignored), is_waived);
    std::erase_if(*list, is_waived);
  }
}

}  // namespace pinfold
