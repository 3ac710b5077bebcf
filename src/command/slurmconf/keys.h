// Settings by key, each with the line that it came from, and their values as Slurm reads them.
#pragma once

#include <map>
#include <memory>

#include "command/slurmconf/conf_file.h"

namespace pinfold {

inline constexpr std::size_t kMostKeys = 10000;

// These throw Error where Slurm would reject the value.
bool read_boolean(const Setting& setting);
std::uint64_t read_whole_number(const Setting& setting, std::uint64_t largest = UINT64_MAX);
float read_real_number(const Setting& setting);

// The last setting of each key. Copies are cheap, since they share their content until one of them changes.
class Keys {
 public:
  void add(const Line& line);
  void set_end(Line end) { end_ = std::move(end); }

  bool has(std::string_view key) const { return !line(key).settings.empty(); }
  std::string value(std::string_view key, const char* by_default = "") const {
    return line(key).find(key).value_or(by_default);
  }
  // The parts of the value between its commas.
  std::vector<std::string> items(std::string_view key) const;
  bool mentions(std::string_view key, const char* part) const;
  bool is_on(std::string_view key) const;
  float number(std::string_view key, float otherwise) const;
  // Where the key is set, or else the end of the file.
  const Line& line(std::string_view key) const;

 private:
  using Lines = std::map<std::string, Line>;  // by lower-case key

  std::shared_ptr<Lines> lines_ = std::make_shared<Lines>();
  Line end_;
};

}  // namespace pinfold
