// The environment variables of this process, or those with which another one started.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace pinfold {

struct ProcessEnvironment {
  std::map<std::string, std::string, std::less<>> values;

  bool has(std::string_view name) const { return values.find(name) != values.end(); }
  // Empty where it is not set.
  std::string get(std::string_view name) const;
  // A function that works like getenv(). It must not outlive this object.
  std::function<const char*(const char*)> look_up() const;
};

// From NAME=VALUE entries up to a null, or from the content of /proc/PID/environ.
ProcessEnvironment environment_of(const char* const* entries);
ProcessEnvironment environment_in(std::string_view file);

ProcessEnvironment own_environment();

// The environment with which a process started. Nothing if it has exited, or belongs to another user.
std::optional<ProcessEnvironment> first_environment_of(pid_t process);

}  // namespace pinfold
