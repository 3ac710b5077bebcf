#include "pinfold/ids.h"

#include <cstdlib>

namespace pinfold::detail {
namespace {

// hwloc would also take open ranges, octal and ids that need gigabytes.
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
    const std::string_view range = item.substr(0, item.find(':'));
    const auto stride = range == item ? 1U : to_id(item.substr(range.size() + 1)).value_or(0);
    const std::size_t dash = range.find('-');
    const auto low = to_id(range.substr(0, dash));
    const auto high = dash == std::string_view::npos ? low : to_id(range.substr(dash + 1));
    if (!low || !high || *high < *low || stride == 0) {
      throw Error("'{}' is not a number or a rising range of numbers up to {}", item.substr(0, 40),
                  kLargestId);
    }
    if (stride == 1) hwloc_bitmap_set_range(bitmap.get(), *low, static_cast<int>(*high));
    for (unsigned id = *low; stride > 1 && id <= *high; id += stride) hwloc_bitmap_set(bitmap.get(), id);
  }
  return bitmap;
}

Bitmap parse_mask(std::string_view mask) {
  if (mask.starts_with("0x")) mask.remove_prefix(2);
  Bitmap bitmap = owned(hwloc_bitmap_alloc());
  if (mask.empty() || mask.size() > kLargestId / 4 ||
      mask.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos ||
      hwloc_bitmap_taskset_sscanf(bitmap.get(), std::string(mask).c_str()) != 0) {
    throw Error("'{}' is not a CPU mask", mask.substr(0, 40));
  }
  return bitmap;
}

std::string print(int (*printer)(char**, hwloc_const_bitmap_t), hwloc_const_bitmap_t bitmap) {
  char* text = nullptr;
  if (printer(&text, bitmap) < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  return text;
}

}  // namespace pinfold::detail
