// Prometheus's text format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace pinfold {

using Labels = std::vector<std::pair<const char*, std::string>>;

class Exposition {
 public:
  // Begins a metric, to which the next samples belong. One whose name ends with _total is a counter.
  void begin(std::string name, const char* help);
  // An absent value is NaN. A label may have any bytes.
  void sample(const Labels& labels, std::optional<std::uint64_t> value);

  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string heading_;  // held back until the metric has a sample
  std::string text_;
};

}  // namespace pinfold
