#include "base/text.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace pinfold {

std::string printable(std::string_view text) {
  std::string escaped;
  escaped.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const bool c1_control = byte >= 0x80 && byte < 0xa0 && at > 0 && text[at - 1] == '\xc2';
    if (byte < 0x20 || byte == 0x7f || c1_control) {
      escaped += formatted("\\x{:02x}", byte);
    } else {
      escaped += text[at];
    }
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

}  // namespace pinfold
