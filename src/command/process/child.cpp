#include "command/process/child.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/text.h"

namespace pinfold {
namespace {

[[noreturn]] void run_child(int output, const std::function<bool()>& work) noexcept {
  alarm(kChildSeconds);
  dup2(output, STDOUT_FILENO);
  dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  try {
    _exit(work() && std::fflush(stdout) == 0 ? 0 : 1);
  } catch (const std::exception&) {
    _exit(1);
  }
}

}  // namespace

std::optional<std::string> output_of(const std::function<bool()>& work) {
  std::array<int, 2> channel{};
  // Flush first, or the child would send what is still in the buffer as its own output.
  const bool ready = std::fflush(stdout) == 0 && pipe2(channel.data(), O_CLOEXEC) == 0;
  const pid_t child = ready ? fork() : -1;
  if (child < 0) throw Error("cannot start a process: {}", errno_text(errno));
  if (child == 0) run_child(channel[1], work);
  close(channel[1]);
  std::string output;
  std::array<char, 4096> buffer{};
  for (;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(channel[0], buffer.data(), buffer.size()));
    if (size <= 0) break;
    output.append(buffer.data(), static_cast<std::size_t>(size));
  }
  close(channel[0]);
  int status = 1;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status != 0) return std::nullopt;
  return output;
}

}  // namespace pinfold
