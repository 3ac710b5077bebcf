// pinfold explain
#include "command/verbs/verbs.h"
#include "rules/catalog.h"

namespace pinfold {
namespace {

Json explanation_json(const Explanation& entry) {
  return {{"code", entry.name},
          {"cause", entry.cause},
          {"effect", entry.effect},
          {"remedy", entry.remedy},
          {"node_fault", entry.is_node_fault}};
}

}  // namespace

ExitStatus run_explain(const Arguments& arguments) {
  if (arguments.code.empty()) {
    Json all = Json::array();
    for (const Explanation& entry : catalog()) {
      all.push_back(explanation_json(entry));
      if (!arguments.json) print_line(formatted("{:<30} {}", entry.name, entry.cause));
    }
    if (arguments.json) print_json({{"codes", all}});
    return kClean;
  }
  const Explanation& entry = explanation_of(code_named(arguments.code));
  if (arguments.json) {
    print_json(explanation_json(entry));
    return kClean;
  }
  print_line(entry.name, Tint::bold);
  print_line(formatted("  cause:  {}", entry.cause));
  print_line(formatted("  effect: {}", entry.effect));
  print_line(formatted("  remedy: {}", entry.remedy));
  if (entry.is_node_fault) print_line("  node-health drains a node for it.");
  return kClean;
}

}  // namespace pinfold
