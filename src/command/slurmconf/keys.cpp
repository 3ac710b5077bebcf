#include "command/slurmconf/keys.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <limits>

namespace pinfold {
namespace {

[[noreturn]] void bad_number(const Setting& setting) {
  throw Error("{}={} is not a number that Slurm takes", setting.key, setting.value);
}

bool is_unlimited(const Setting& setting) { return is_any(setting.value, {"unlimited", "infinite"}); }

}  // namespace

bool read_boolean(const Setting& setting) {
  if (is_any(setting.value, {"yes", "up", "true", "1"})) return true;
  if (is_any(setting.value, {"no", "down", "false", "0"})) return false;
  throw Error("{}={} is neither yes nor no", setting.key, setting.value);
}

// As in C, a leading 0 means octal and 0x hexadecimal.
std::uint64_t read_whole_number(const Setting& setting, std::uint64_t largest) {
  if (is_unlimited(setting)) return largest;
  char* end = nullptr;
  errno = 0;
  const std::uint64_t number = std::strtoull(setting.value.c_str(), &end, 0);
  if (errno != 0 || *end != '\0' || setting.value.starts_with('-') || number > largest) bad_number(setting);
  return number;
}

float read_real_number(const Setting& setting) {
  if (is_unlimited(setting)) return std::numeric_limits<float>::infinity();
  char* end = nullptr;
  errno = 0;
  const float number = std::strtof(setting.value.c_str(), &end);
  if (errno != 0 || *end != '\0' || !(number >= 0)) bad_number(setting);
  return number;
}

void Keys::add(const Line& line) {
  if (lines_.use_count() > 1) lines_ = std::make_shared<Lines>(*lines_);
  for (const Setting& setting : line.settings) {
    (*lines_)[lower(setting.key)] =
        Line{line.file, line.number, {setting}, line.continuations, line.has_odd_space};
    if (lines_->size() > kMostKeys) {
      line.reject(Error("there are more than the limit of {} different keys", kMostKeys));
    }
  }
}

const Line& Keys::line(std::string_view key) const {
  const auto found = lines_->find(lower(key));
  return found == lines_->end() ? end_ : found->second;
}

std::vector<std::string> Keys::items(std::string_view key) const {
  const std::string text = value(key);
  const auto pieces = split(text, ",");
  return {pieces.begin(), pieces.end()};
}

bool Keys::mentions(std::string_view key, const char* part) const {
  return strcasestr(value(key).c_str(), part) != nullptr;
}

bool Keys::is_on(std::string_view key) const { return has(key) && read_boolean(line(key).settings.front()); }

float Keys::number(std::string_view key, float otherwise) const {
  return has(key) ? read_real_number(line(key).settings.front()) : otherwise;
}

}  // namespace pinfold
