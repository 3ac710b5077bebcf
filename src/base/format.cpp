// The one file that compiles fmt's engine.
#include <fmt/format.h>

#include "base/text.h"

namespace pinfold {

std::string run_format(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(format, arguments);
}

}  // namespace pinfold
