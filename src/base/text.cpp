#include "base/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace pinfold {

namespace {

struct Character {
  char32_t code = 0;
  std::size_t bytes = 0;  // 0 where the text does not start with well-formed UTF-8
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {};
  char32_t code = lead & (0x7fU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    const auto byte = static_cast<unsigned char>(next);
    if ((byte & 0xc0U) != 0x80) return {};
    code = code << 6U | (byte & 0x3fU);
  }
  // A longer form than needed could smuggle a control character in.
  constexpr std::array<char32_t, 5> kLeastCode = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < kLeastCode.at(bytes) || surrogate || code > 0x10ffff) return {};
  return {code, bytes};
}

bool drives_terminal(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
  const bool ends_line = code == 0x2028 || code == 0x2029;
  const bool sets_direction = code == 0x061c || code == 0x200e || code == 0x200f ||
                              (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return control || ends_line || sets_direction;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string escaped;
  escaped.reserve(text.size());
  while (!text.empty()) {
    const Character character = first_character(text);
    const std::string_view bytes = text.substr(0, std::max<std::size_t>(character.bytes, 1));
    text.remove_prefix(bytes.size());
    if (character.bytes > 0 && !drives_terminal(character.code)) {
      escaped += bytes;
      continue;
    }
    for (const char byte : bytes) escaped += formatted("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return escaped;
}

std::string errno_text(int number) {
  std::array<char, 128> buffer{};
  return strerror_r(number, buffer.data(), buffer.size());
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(
        separators.size() == 1 ? text.find(separators.front()) : text.find_first_of(separators), text.size());
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::optional<std::string> value_after(std::string_view text, std::string_view key, char separator) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at > 0 && text[at - 1] != separator) continue;
    const std::string_view rest = text.substr(at + key.size());
    return std::string(trim(rest.substr(0, rest.find(separator))));
  }
  return std::nullopt;
}

}  // namespace pinfold
