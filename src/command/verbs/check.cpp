// pinfold check
#include "command/check/checker.h"
#include "command/live/slurmctld.h"
#include "command/verbs/verbs.h"

namespace pinfold {
namespace {

void print_check(const CheckResult& result, bool drained, bool as_json) {
  if (as_json) {
    Json json{{"node", result.node},
              {"findings", Json::array()},
              {"not_checked", result.not_checked},
              {"drained", drained}};
    for (const Finding& finding : result.findings) {
      json["findings"].push_back({{"code", finding.code},
                                  {"file", finding.file},
                                  {"line", finding.line},
                                  {"text", finding.text},
                                  {"remedy", finding.remedy},
                                  {"corrected_lines", finding.corrected_lines}});
    }
    print_to(stdout, "{}", json_text(json));
    return;
  }
  for (const Finding& finding : result.findings) {
    print_line(formatted("{}:{}: {} [{}]", finding.file, finding.line, finding.text, finding.code),
               Tint::red);
    for (const std::string& text : finding.corrected_lines) print_line("  write: " + text, Tint::green);
    if (finding.corrected_lines.empty()) print_line("  fix: " + finding.remedy, Tint::green);
  }
  if (drained) {
    print_line(message("drained {}; resume it with scontrol once this is mended", result.node), Tint::yellow);
  }
  const std::string skipped =
      result.not_checked.empty() ? "" : formatted(" (not checked: {})", join(result.not_checked, ", "));
  print_line(message("{}: {} finding(s){}", result.node, result.findings.size(), skipped), Tint::bold);
}

}  // namespace

ExitStatus run_check(const Arguments& arguments) {
  const Subject subject = load_subject_with_slurmctld(arguments.sources);
  const CheckResult result = check(subject);
  bool drained = false;
  try {
    drained = arguments.drain && !result.findings.empty() &&
              drain(subject.slurm_conf, result.node, printable("pinfold: " + result.findings.front().text));
  } catch (const Error&) {
    if (!arguments.json) print_check(result, false, false);
    throw;
  }
  print_check(result, drained, arguments.json);
  return result.findings.empty() ? kClean : kFindings;
}

}  // namespace pinfold
