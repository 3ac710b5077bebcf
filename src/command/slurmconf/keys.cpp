#include "command/slurmconf/keys.h"

#include <cstring>

namespace pinfold {

void Keys::add(const Line& line) {
  for (const Setting& setting : line.settings) {
    lines_[lower(setting.key)] = Line{line.file, line.number, {setting}};
  }
}

const Line& Keys::line(std::string_view key) const {
  const auto found = lines_.find(lower(key));
  return found == lines_.end() ? end_ : found->second;
}

bool Keys::mentions(std::string_view key, const char* word) const {
  return strcasestr(value(key).c_str(), word) != nullptr;
}

bool Keys::is_on(std::string_view key) const {
  const std::string text = value(key);
  if (is_any(text, {"yes", "up", "true", "1"})) return true;
  if (!is_any(text, {"", "no", "down", "false", "0"})) {
    line(key).blame([&] { throw Error("{}={} is neither yes nor no", key, text); });
  }
  return false;
}

float Keys::number(std::string_view key, float otherwise) const {
  const std::string text = value(key);
  if (text.empty()) return otherwise;
  float read = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), read);
  if (error != std::errc{} || end != text.data() + text.size() || !(read >= 0 && read < 1e9F)) {
    line(key).blame([&] { throw Error("{}={} is not a number that Slurm takes", key, text); });
  }
  return read;
}

}  // namespace pinfold
