// Hands a line to syslog without ever waiting, which syslog(3) does while the daemon is behind.
#pragma once

#include <string_view>

namespace pinfold {

inline constexpr const char* kLogTag = "pinfold";

// With that tag, as daemon.info. Throws Error where syslog is full or absent.
void send_to_syslog(std::string_view line);

}  // namespace pinfold
