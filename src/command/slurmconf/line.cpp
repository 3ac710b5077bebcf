#include "command/slurmconf/line.h"

#include <strings.h>

#include <algorithm>

namespace pinfold {
namespace {

std::string_view take_while(std::string_view& text, const auto& wanted) {
  const auto size = static_cast<std::size_t>(std::ranges::find_if_not(text, wanted) - text.begin());
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(size);
  return taken;
}

void skip_blanks(std::string_view& text) { take_while(text, is_blank); }

bool is_key_letter(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
}

// Slurm removes quotes only if they enclose the whole value.
std::string_view take_value(std::string_view& text) {
  const std::size_t closing = text.starts_with('"') ? text.find('"', 1) : std::string_view::npos;
  const bool quoted =
      closing != std::string_view::npos && (closing + 1 == text.size() || is_blank(text[closing + 1]));
  if (!quoted) return take_while(text, [](char letter) { return !is_blank(letter); });
  const std::string_view value = text.substr(1, closing - 1);
  text.remove_prefix(closing + 1);
  return value;
}

// Some keys have two names. This returns the same one for both.
std::string_view usual_name(std::string_view key, bool in_gres_conf) {
  if (same_ignoring_case(key, "Procs")) return "CPUs";
  if (same_ignoring_case(key, "Sockets")) return "SocketsPerBoard";
  if (same_ignoring_case(key, "Files")) return "File";
  if (in_gres_conf && same_ignoring_case(key, "CPUs")) return "Cores";
  return key;
}

std::string written_value(const std::string& value) {
  std::string text;
  for (const char letter : value) {
    if (letter == '#' || letter == '\\') text += '\\';
    text += letter;
  }
  if (value.empty() || std::ranges::any_of(value, is_blank)) return '"' + text + '"';
  return text;
}

}  // namespace

std::string lower(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(),
                         [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
  return lowered;
}

bool same_ignoring_case(std::string_view left, std::string_view right) {
  return left.size() == right.size() &&
         (left.empty() || strncasecmp(left.data(), right.data(), left.size()) == 0);
}

bool is_any(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::any_of(choices, [&](std::string_view each) { return same_ignoring_case(text, each); });
}

Settings parse_settings(std::string_view text) {
  constexpr std::string_view kOperators = "-*+/";  // as in +=
  Settings settings;
  for (skip_blanks(text); !text.empty(); skip_blanks(text)) {
    const std::string_view start = text.substr(0, 40);
    const std::string_view key = take_while(text, is_key_letter);
    skip_blanks(text);
    if (text.size() > 1 && kOperators.find(text[0]) != std::string_view::npos) text.remove_prefix(1);
    if (key.empty() || !text.starts_with('=')) throw Error("expected Key=value at '{}'", trim(start));
    text.remove_prefix(1);
    skip_blanks(text);
    if (text.empty()) throw Error("{} has no value", key);
    settings.push_back({std::string(key), std::string(take_value(text))});
  }
  return settings;
}

std::optional<std::string> Line::find(std::string_view key) const {
  const auto last = std::find_if(settings.rbegin(), settings.rend(), [&](const Setting& setting) {
    return same_ignoring_case(setting.key, key);
  });
  if (last == settings.rend()) return std::nullopt;
  return last->value;
}

bool Line::starts_with(std::string_view key) const {
  return !settings.empty() && same_ignoring_case(settings.front().key, key);
}

Line Line::with(const Settings& changes) const {
  const bool in_gres_conf = find("Name").has_value();
  Line changed = *this;
  for (const Setting& change : changes) {
    const auto is_replaced = [&](const Setting& setting) {
      return same_ignoring_case(usual_name(setting.key, in_gres_conf), usual_name(change.key, in_gres_conf));
    };
    const auto position = std::ranges::find_if(changed.settings, is_replaced) - changed.settings.begin();
    std::erase_if(changed.settings, is_replaced);
    changed.settings.insert(changed.settings.begin() + position, change);
  }
  return changed;
}

Line Line::without(std::string_view key) const {
  Line changed = *this;
  std::erase_if(changed.settings,
                [&](const Setting& setting) { return same_ignoring_case(setting.key, key); });
  return changed;
}

std::string Line::remark() const {
  if (!has_odd_space) return "";
  return message(". The line has a no-break space, which Slurm does not take for a space: type it again");
}

void Line::reject(const Error& error) const {
  throw Error("{}:{}: {}{}", file, number, error.what(), remark());
}

std::string Line::text() const {
  std::vector<std::string> texts;
  texts.reserve(settings.size());
  for (const Setting& setting : settings) texts.push_back(setting.key + "=" + written_value(setting.value));
  return join(texts, " ");
}

}  // namespace pinfold
