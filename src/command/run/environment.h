// The environment variables of this process, or those with which another one started.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "place/variables.h"

namespace pinfold {

struct Environment {
  std::map<std::string, std::string, std::less<>> values;

  bool has(std::string_view name) const { return values.find(name) != values.end(); }
  // Empty where it is not set.
  std::string get(std::string_view name) const;
  LookUpVariable look_up() const;
};

Environment own_environment();

// Nothing for a process that has gone, or is another user's.
std::optional<Environment> first_environment_of(pid_t process);

}  // namespace pinfold
