#include "command/process/slurmd.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <tuple>

#include "base/files.h"
#include "base/text.h"

namespace pinfold {
namespace {

constexpr std::string_view kNul("\0", 1);

// Empty once the process has gone, or where this user may not read it.
std::string content_or_empty(const std::string& path) {
  try {
    return read_file(path);
  } catch (const Error&) {
    return "";
  }
}

std::string link_target(const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  const ssize_t size = readlink(path.c_str(), buffer.data(), buffer.size());
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(0, size))};
}

// Any user can call a process slurmd, and can make it root's by starting sudo under that name.
bool is_real_slurmd(const std::string& process, const std::string& program) {
  if (content_or_empty(process + "/status").find("\nUid:\t0\t") == std::string::npos) return false;
  if (program.empty()) return geteuid() != 0;
  return program.substr(program.rfind('/') + 1).starts_with("slurmd");  // Debian's is slurmd-wlm
}

class OptionReader {
 public:
  explicit OptionReader(RunningSlurmd& slurmd) : slurmd_(slurmd) {}

  // False for a slurmd that only prints something and exits.
  bool read(std::string_view command_line) {
    words_ = split(command_line, kNul);
    for (next_ = 1; next_ < words_.size();) {
      const std::string_view word = words_[next_++];
      if (word.starts_with("--")) {
        read_long(word);
      } else if (word.starts_with('-')) {
        read_letters(word.substr(1));
      }
    }
    return is_daemon_;
  }

 private:
  std::string value(std::string_view attached) {
    if (attached.empty() && next_ < words_.size()) return std::string(words_[next_++]);
    return std::string(attached);
  }

  void read_long(std::string_view word) {
    const std::string_view name = word.substr(0, word.find('='));
    const std::string_view attached = word.substr(std::min(name.size() + 1, word.size()));
    if (name == "--version") is_daemon_ = false;
    if (name == "--conf-server") slurmd_.configless = true;
    if (name == "--conf") slurmd_.dynamic_settings = value(attached);
  }

  void read_letters(std::string_view letters) {
    constexpr std::string_view kTakeValues = "dfLnN";
    constexpr std::string_view kPrintAndExit = "CGhV";
    for (; !letters.empty(); letters.remove_prefix(1)) {
      const char letter = letters.front();
      if (kPrintAndExit.find(letter) != std::string_view::npos) is_daemon_ = false;
      if (letter == 'Z' || letter == 'F') slurmd_.dynamic = true;
      if (letter == 'F') return;  // the rest is a feature
      if (kTakeValues.find(letter) == std::string_view::npos) continue;
      const std::string given = value(letters.substr(1));
      if (letter == 'f') slurmd_.conf = given;
      if (letter == 'N') slurmd_.node = given;
      return;
    }
  }

  RunningSlurmd& slurmd_;
  std::vector<std::string_view> words_;
  std::size_t next_ = 0;
  bool is_daemon_ = true;
};

std::optional<RunningSlurmd> slurmd_at(const std::string& process) {
  if (content_or_empty(process + "/comm") != "slurmd\n") return std::nullopt;
  RunningSlurmd slurmd;
  slurmd.program = link_target(process + "/exe");
  if (!is_real_slurmd(process, slurmd.program)) return std::nullopt;

  constexpr std::string_view kVariable = "SLURM_CONF=";
  const std::string environment = content_or_empty(process + "/environ");
  for (const std::string_view entry : split(environment, kNul)) {
    if (entry.starts_with(kVariable)) slurmd.conf = entry.substr(kVariable.size());
  }
  if (!OptionReader(slurmd).read(content_or_empty(process + "/cmdline"))) return std::nullopt;
  if (!slurmd.conf.empty() && !slurmd.conf.starts_with('/')) {
    slurmd.conf = link_target(process + "/cwd") + "/" + slurmd.conf;
  }

  constexpr std::size_t kStartTime = 21;
  const std::string status = content_or_empty(process + "/stat");
  const auto fields = split(status, " ");
  if (fields.size() <= kStartTime) return std::nullopt;
  const std::string boot = content_or_empty("/proc/sys/kernel/random/boot_id");
  slurmd.pid = to_number<pid_t>(fields[0]).value_or(0);
  slurmd.start_ticks = to_number<std::uint64_t>(fields[kStartTime]).value_or(0);
  slurmd.identity = formatted("{} {} {}", trim(boot), fields[0], fields[kStartTime]);
  return slurmd;
}

}  // namespace

std::optional<RunningSlurmd> find_slurmd(const std::string& node) {
  std::vector<RunningSlurmd> running;
  for (const std::string& entry : list_directory("/proc")) {
    if (!to_number<unsigned>(entry)) continue;
    if (auto slurmd = slurmd_at("/proc/" + entry)) running.push_back(std::move(*slurmd));
  }
  if (running.empty()) return std::nullopt;
  return *std::ranges::min_element(running, {}, [&](const RunningSlurmd& slurmd) {
    return std::tuple(slurmd.node != node, !slurmd.node.empty(), slurmd.start_ticks);
  });
}

}  // namespace pinfold
