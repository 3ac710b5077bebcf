#include "check.h"
#include "output.h"

namespace pinfold {

void print_check(const CheckResult& result, bool drained, bool as_json) {
  if (as_json) {
    Json json{{"node", result.node},
              {"findings", Json::array()},
              {"not_checked", result.not_checked},
              {"drained", drained}};
    for (const auto& [finding, file, line, corrected] : result.findings) {
      json["findings"].push_back({{"code", finding.code},
                                  {"file", file},
                                  {"line", line},
                                  {"text", finding.text},
                                  {"remedy", finding.remedy},
                                  {"corrected_lines", corrected}});
    }
    fmt::print("{}", json_text(json));
    return;
  }
  for (const auto& [finding, file, line, corrected] : result.findings) {
    print_line(fmt::format("{}:{}: {} [{}]", file, line, finding.text, finding.code), Tint::red);
    for (const std::string& text : corrected) print_line("  write: " + text, Tint::green);
    if (corrected.empty()) print_line("  fix: " + finding.remedy, Tint::green);
  }
  if (drained) {
    print_line(message("drained {}; resume it with scontrol once this is mended", result.node), Tint::yellow);
  }
  const std::string skipped = result.not_checked.empty()
                                  ? ""
                                  : fmt::format(" (not checked: {})", fmt::join(result.not_checked, ", "));
  print_line(message("{}: {} finding(s){}", result.node, result.findings.size(), skipped), Tint::bold);
}

}  // namespace pinfold
