// pinfold map
#pragma once

#include <optional>
#include <string>

#include "subject.h"

namespace pinfold {

struct MapQuery {
  std::optional<std::string> cores;
  std::optional<std::string> cpus;
  bool gres = false;
};

void print_map(const Subject& subject, const MapQuery& query, bool as_json);

}  // namespace pinfold
