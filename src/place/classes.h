// Sorts items into classes of equals, so that work can grow with the classes and not with the items.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace pinfold {

template <typename Item>
struct Classes {
  std::vector<const Item*> examples;  // one of each class
  std::vector<std::size_t> of;        // the class of each item

  explicit Classes(std::span<const Item> items) {
    for (const Item& item : items) {
      const bool like_the_last = !of.empty() && *examples[of.back()] == item;
      if (like_the_last) {
        of.push_back(of.back());
        continue;
      }
      const auto same = std::ranges::find_if(examples, [&](const Item* example) { return *example == item; });
      of.push_back(static_cast<std::size_t>(same - examples.begin()));
      if (same == examples.end()) examples.push_back(&item);
    }
  }
};

}  // namespace pinfold
