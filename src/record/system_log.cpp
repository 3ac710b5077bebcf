#include "record/system_log.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include <cerrno>

#include "base/text.h"

namespace pinfold {

void send_to_syslog(std::string_view line) {
  const sockaddr_un address{AF_UNIX, "/dev/log"};
  const std::string entry = formatted("<{}>{}[{}]: {}", LOG_DAEMON | LOG_INFO, kLogTag, getpid(), line);
  const int log = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const bool sent = log >= 0 && sendto(log, entry.data(), entry.size(), 0,
                                       reinterpret_cast<const sockaddr*>(&address), sizeof address) >= 0;
  const int failure = errno;
  if (log >= 0) close(log);
  if (!sent) throw Error("cannot write {}: {}", "/dev/log", errno_text(failure));
}

}  // namespace pinfold
