#include "command/monitor/exposition.h"

#include "base/text.h"

namespace pinfold {
namespace {

// printable() leaves one line of valid UTF-8. For anything else node_exporter would drop the whole file.
std::string quoted_label(std::string_view value) {
  std::string text = "\"";
  for (const char letter : printable(value)) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
  }
  return text + '"';
}

}  // namespace

void Exposition::begin(std::string name, const char* help) {
  const char* type = name.ends_with("_total") ? "counter" : "gauge";
  heading_ = formatted("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
  name_ = std::move(name);
}

void Exposition::sample(const Labels& labels, std::optional<std::uint64_t> value) {
  std::vector<std::string> pairs;
  for (const auto& [label, text] : labels) pairs.push_back(formatted("{}={}", label, quoted_label(text)));
  text_ += std::exchange(heading_, "") + name_;
  if (!pairs.empty()) text_ += "{" + join(pairs, ",") + "}";
  text_ += formatted(" {}\n", value ? std::to_string(*value) : "NaN");
}

}  // namespace pinfold
