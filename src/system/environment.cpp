#include "system/environment.h"

#include <unistd.h>

#include "base/text.h"
#include "system/process_files.h"

namespace pinfold {
namespace {

void add_entry(ProcessEnvironment& environment, std::string_view entry) {
  const std::size_t equals = entry.find('=');
  if (equals == std::string_view::npos) return;
  environment.values.emplace(entry.substr(0, equals), entry.substr(equals + 1));
}

}  // namespace

std::string ProcessEnvironment::get(std::string_view name) const {
  const auto entry = values.find(name);
  return entry == values.end() ? "" : entry->second;
}

std::function<const char*(const char*)> ProcessEnvironment::look_up() const {
  return [this](const char* name) {
    const auto entry = values.find(name);
    return entry == values.end() ? nullptr : entry->second.c_str();
  };
}

ProcessEnvironment environment_of(const char* const* entries) {
  ProcessEnvironment environment;
  for (; entries != nullptr && *entries != nullptr; ++entries) add_entry(environment, *entries);
  return environment;
}

ProcessEnvironment environment_in(std::string_view file) {
  ProcessEnvironment environment;
  for (const std::string_view entry : split(file, {"\0", 1})) add_entry(environment, entry);
  return environment;
}

ProcessEnvironment own_environment() { return environment_of(environ); }

std::optional<ProcessEnvironment> first_environment_of(pid_t process) {
  const auto file = read_process_file(process, "environ");
  if (!file) return std::nullopt;
  return environment_in(*file);
}

}  // namespace pinfold
