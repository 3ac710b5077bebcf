#include "system/control_file.h"

#include <limits>

#include "base/text.h"

namespace pinfold {

std::string ControlFile::read(std::string_view key) const {
  const std::string content = read_all();
  for (const std::string_view line : split(content, "\n")) {
    if (line.starts_with(key)) return std::string(trim(line.substr(key.size())));
  }
  return "";
}

std::uint64_t ControlFile::read_number(std::string_view key) const {
  const std::string text = read(key);
  if (text == "max") return std::numeric_limits<std::uint64_t>::max();
  const auto value = to_number<std::uint64_t>(text);
  if (!value) throw Error("cannot read {}: {}", label(), "it holds no number");
  return *value;
}

}  // namespace pinfold
