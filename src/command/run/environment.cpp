#include "command/run/environment.h"

#include <unistd.h>

#include "base/text.h"
#include "command/process/processes.h"

namespace pinfold {
namespace {

void add_entry(Environment& environment, std::string_view entry) {
  const std::size_t equals = entry.find('=');
  if (equals == std::string_view::npos) return;
  environment.values.emplace(entry.substr(0, equals), entry.substr(equals + 1));
}

}  // namespace

std::string Environment::get(std::string_view name) const {
  const auto entry = values.find(name);
  return entry == values.end() ? "" : entry->second;
}

LookUpVariable Environment::look_up() const {
  return [this](const char* name) {
    const auto entry = values.find(name);
    return entry == values.end() ? nullptr : entry->second.c_str();
  };
}

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) add_entry(environment, *entry);
  return environment;
}

std::optional<Environment> first_environment_of(pid_t process) {
  const auto entries = read_process_file(process, "environ");
  if (!entries) return std::nullopt;
  Environment environment;
  for (const std::string_view entry : split(*entries, {"\0", 1})) add_entry(environment, entry);
  return environment;
}

}  // namespace pinfold
