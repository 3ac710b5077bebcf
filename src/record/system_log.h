// Sends a line to syslog without ever waiting. syslog(3) would block while the daemon is behind.
#pragma once

#include <string_view>

namespace pinfold {

inline constexpr const char* kLogTag = "pinfold";

// Logs as daemon.info, with kLogTag. Throws Error if syslog's queue is full or there is no syslog.
void send_to_syslog(std::string_view line);

}  // namespace pinfold
