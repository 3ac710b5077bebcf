#include "command/verbs/finding_output.h"

namespace pinfold {
namespace {

bool is_on_its_line(const Finding& finding, const Edit& edit) {
  return edit.file == finding.file && edit.line == finding.line;
}

}  // namespace

Json finding_json(const Finding& finding) {
  Json json{{"code", code_name(finding.code)},
            {"severity", severity_name(finding.severity)},
            {"file", finding.file},
            {"line", finding.line},
            {"text", finding.text},
            {"remedy", finding.remedy.text()},
            {"corrected_lines", Json::array()},
            {"edits", Json::array()}};
  for (const Edit& edit : finding.edits) {
    if (is_on_its_line(finding, edit)) json["corrected_lines"] = edit.corrected_lines;
    json["edits"].push_back({{"file", edit.file},
                             {"line", edit.line},
                             {"last_line", edit.last_line},
                             {"corrected_lines", edit.corrected_lines}});
  }
  return json;
}

void print_finding(const Finding& finding, const std::string& nodes) {
  const std::string where =
      formatted("{}:{}{}{}", finding.file, finding.line, nodes.empty() ? "" : ": ", nodes);
  print_line(formatted("{}: {}: {} [{}]", where, severity_name(finding.severity), finding.text,
                       code_name(finding.code)),
             tint_of(finding.severity));
}

void print_remedy(const Finding& finding) {
  const bool one_line_says_it =
      finding.edits.size() == 1 && finding.edits.front().corrected_lines.size() == 1;
  if (!one_line_says_it) print_line("  fix: " + finding.remedy.text(), Tint::green);
  for (const Edit& edit : finding.edits) {
    const std::string where =
        is_on_its_line(finding, edit) ? "" : formatted(" at {}:{}", edit.file, edit.line);
    for (const std::string& text : edit.corrected_lines) {
      print_line(formatted("  write{}: {}", where, text), Tint::green);
    }
  }
}

Tint tint_of(Severity severity) {
  if (severity == Severity::advice) return Tint::none;
  return severity == Severity::error ? Tint::red : Tint::yellow;
}

}  // namespace pinfold
