#pragma once

#include <map>
#include <string>

#include "command/slurmconf/conf_file.h"

namespace pinfold {

// The keys of a file that stand for the whole cluster.
class Keys {
 public:
  void add(const Line& line);
  void set_end(Line end) { end_ = std::move(end); }

  std::string value(std::string_view key) const { return line(key).find(key).value_or(""); }
  bool mentions(std::string_view key, const char* word) const;
  bool is_on(std::string_view key) const;
  float number(std::string_view key, float otherwise) const;
  // Where the key is set, or else an empty line at the end of the file.
  const Line& line(std::string_view key) const;

 private:
  std::map<std::string, Line> lines_;  // by lower-case key
  Line end_;
};

}  // namespace pinfold
