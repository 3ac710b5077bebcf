// pinfold check
#include <algorithm>

#include "command/check/catalog.h"
#include "command/check/node_faults.h"
#include "command/check/waivers.h"
#include "command/live/slurmctld.h"
#include "command/verbs/verbs.h"

namespace pinfold {
namespace {

bool is_on_its_line(const Finding& finding, const Edit& edit) {
  return edit.file == finding.file && edit.line == finding.line;
}

Json findings_json(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    Json json{{"code", finding.code},
              {"severity", severity_name(finding.severity)},
              {"file", finding.file},
              {"line", finding.line},
              {"text", finding.text},
              {"remedy", finding.remedy},
              {"corrected_lines", Json::array()},
              {"edits", Json::array()}};
    for (const Edit& edit : finding.edits) {
      if (is_on_its_line(finding, edit)) json["corrected_lines"] = edit.corrected_lines;
      json["edits"].push_back({{"file", edit.file},
                               {"line", edit.line},
                               {"last_line", edit.last_line},
                               {"corrected_lines", edit.corrected_lines}});
    }
    list.push_back(std::move(json));
  }
  return list;
}

void print_finding(const Finding& finding) {
  const Tint tint = finding.severity == Severity::error ? Tint::red : Tint::yellow;
  print_line(formatted("{}:{}: {}: {} [{}]", finding.file, finding.line, severity_name(finding.severity),
                       finding.text, finding.code),
             finding.severity == Severity::advice ? Tint::none : tint);
  const bool one_line_says_it =
      finding.edits.size() == 1 && finding.edits.front().corrected_lines.size() == 1;
  if (!one_line_says_it) print_line("  fix: " + finding.remedy, Tint::green);
  for (const Edit& edit : finding.edits) {
    const std::string where =
        is_on_its_line(finding, edit) ? "" : formatted(" at {}:{}", edit.file, edit.line);
    for (const std::string& text : edit.corrected_lines) {
      print_line(formatted("  write{}: {}", where, text), Tint::green);
    }
  }
}

void print_check(const CheckResult& result, const StateChange& change) {
  for (const Finding& finding : result.findings) print_finding(finding);
  for (const Finding& advice : result.advice) print_finding(advice);
  if (change.drained) {
    print_line(message("drained {}; resume it with scontrol once this is mended", result.node), Tint::yellow);
  }
  if (change.resumed)
    print_line(message("resumed {}, as the fault that drained it is gone", result.node), Tint::green);
  std::string more;
  if (!result.ignored.empty()) more += formatted(", {} ignored", result.ignored.size());
  if (!result.not_checked.empty()) more += formatted(" (not checked: {})", join(result.not_checked, "; "));
  print_line(message("{}: {} finding(s){}", result.node, result.findings.size(), more), Tint::bold);
}

std::set<std::string> ignored_codes(Subject& subject, const CheckOptions& options) {
  ConfigFiles disk;
  const bool is_named = !options.ignore_file.empty();
  const std::string path = is_named ? options.ignore_file : path_beside(subject.slurm_conf, kIgnoreFile);
  const std::string* content = is_named ? disk.find(path) : subject.files.find(path);
  if (is_named && content == nullptr) throw Error("cannot open {}: {}", path, errno_text(ENOENT));
  std::set<std::string> codes;
  if (content != nullptr) codes = read_waivers(path, *content, subject.site.value().node);
  for (const std::string& list : options.ignore) {
    for (const std::string_view code : split(list, ",")) codes.emplace(explanation_of(code).code);
  }
  return codes;
}

StateChange change_state(const Subject& subject, const CheckResult& result, const CheckOptions& options) {
  if (options.node_faults) return act_on_node_faults(subject, result, options.resume);
  const auto cause = std::ranges::find(result.findings, true, &Finding::drains);
  if (!options.drain || cause == result.findings.end()) return {};
  return {.drained = drain(subject.slurm_conf, result.node, printable("pinfold: " + cause->text))};
}

}  // namespace

ExitStatus run_check(const Arguments& arguments) {
  const CheckOptions& options = arguments.check;
  Subject subject = load_subject_with_slurmctld(arguments.sources);
  const Site& site = subject.site.value();
  CheckResult result = check(subject);
  if (options.node_faults) std::ranges::move(check_leftovers(site), std::back_inserter(result.findings));
  waive(result, ignored_codes(subject, options));
  if (arguments.sources.live()) note_device_numbers(site, subject.facts);

  StateChange change;
  try {
    change = change_state(subject, result, options);
  } catch (const Error&) {
    if (!arguments.json) print_check(result, {});
    throw;
  }
  if (arguments.json) {
    print_json({{"node", result.node},
                {"findings", findings_json(result.findings)},
                {"advice", findings_json(result.advice)},
                {"ignored", findings_json(result.ignored)},
                {"not_checked", result.not_checked},
                {"drained", change.drained},
                {"resumed", change.resumed}});
  } else {
    print_check(result, change);
  }
  return result.findings.empty() ? kClean : kFindings;
}

}  // namespace pinfold
