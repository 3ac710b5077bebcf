#include "base/ids.h"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace pinfold::detail {
namespace {

constexpr std::size_t kWordDigits = 2 * sizeof(unsigned long);

// Stricter than hwloc's own reader, which takes "5-", octal, and ids whose bitmap needs gigabytes.
std::optional<unsigned> to_id(std::string_view text) {
  const auto id = to_number<unsigned>(text);
  return id <= kLargestId ? id : std::nullopt;
}

}  // namespace

Bitmap owned(hwloc_bitmap_t bitmap) {
  if (bitmap == nullptr) throw std::bad_alloc();
  return Bitmap(bitmap);
}

Bitmap parse_list(std::string_view list) {
  Bitmap bitmap = owned(hwloc_bitmap_alloc());
  for (const std::string_view item : split(trim(list), ",[]")) {
    const std::size_t colon = item.find(':');
    const std::string_view range = item.substr(0, colon);
    const std::size_t dash = range.find('-');
    const auto low = to_id(range.substr(0, dash));
    auto high = low;
    if (dash != std::string_view::npos) high = to_id(range.substr(dash + 1));
    unsigned stride = 1;
    if (colon != std::string_view::npos) stride = to_id(item.substr(colon + 1)).value_or(0);

    if (!low || !high || *high < *low || stride == 0) {
      throw Error("'{}' is not a number or a rising range of numbers up to {}", item.substr(0, 40),
                  kLargestId);
    }
    if (stride == 1) {
      hwloc_bitmap_set_range(bitmap.get(), *low, static_cast<int>(*high));
      continue;
    }
    for (unsigned id = *low; id <= *high; id += stride) hwloc_bitmap_set(bitmap.get(), id);
  }
  return bitmap;
}

// Masks are read and printed 64 bits at a time. With hwloc's own functions, this would be most of the work of
// planning a step of many tasks.
Bitmap parse_mask(std::string_view mask) {
  std::string_view digits = mask.substr(mask.starts_with("0x") ? 2 : 0);
  Bitmap bitmap = owned(hwloc_bitmap_alloc());
  for (unsigned word = 0; word == 0 || !digits.empty(); ++word) {
    const std::size_t size = std::min(kWordDigits, digits.size());
    const auto bits = to_number<unsigned long>(digits.substr(digits.size() - size), 16);
    if (!bits || word * kWordDigits > kLargestId / 4) {
      throw Error("'{}' is not a CPU mask", mask.substr(0, 40));
    }
    if (*bits != 0) hwloc_bitmap_set_ith_ulong(bitmap.get(), word, *bits);
    digits.remove_suffix(size);
  }
  return bitmap;
}

std::string print_mask(hwloc_const_bitmap_t bitmap) {
  const auto words = static_cast<unsigned>(std::max(1, hwloc_bitmap_nr_ulongs(bitmap)));
  std::string text = "0x";
  text.reserve(text.size() + words * kWordDigits);
  for (unsigned word = words; word-- > 0;) {
    std::array<char, kWordDigits> digits{};
    const char* end =
        std::to_chars(digits.begin(), digits.end(), hwloc_bitmap_to_ith_ulong(bitmap, word), 16).ptr;
    const auto size = static_cast<std::size_t>(end - digits.begin());
    const bool is_first = word == words - 1;
    if (!is_first) text.append(kWordDigits - size, '0');
    text.append(digits.data(), size);
  }
  return text;
}

std::string print_list(hwloc_const_bitmap_t bitmap) {
  char* text = nullptr;
  if (hwloc_bitmap_list_asprintf(&text, bitmap) < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  return text;
}

}  // namespace pinfold::detail
