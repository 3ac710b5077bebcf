#include "command/process/slurmd.h"

#include <getopt.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "command/process/processes.h"

namespace pinfold {
namespace {

// False for a slurmd that only prints something and exits.
bool read_options(std::string command_line, RunningSlurmd& slurmd) {
  enum { kSettings = 256, kServer };
  constexpr std::array<option, 4> kLongOptions{{{"conf", required_argument, nullptr, kSettings},
                                                {"conf-server", required_argument, nullptr, kServer},
                                                {"version", no_argument, nullptr, 'V'}}};
  std::vector<char*> arguments;
  for (std::size_t at = 0; at < command_line.size(); at += std::string_view(arguments.back()).size() + 1) {
    arguments.push_back(&command_line[at]);
  }
  const int count = static_cast<int>(arguments.size());
  arguments.push_back(nullptr);
  optind = 0;
  for (int letter = 0; letter != -1;) {
    letter = getopt_long(count, arguments.data(), "-:Cd:f:F::GhL:n:N:VZ", kLongOptions.data(), nullptr);
    if (letter == 'C' || letter == 'G' || letter == 'h' || letter == 'V') return false;
    if (letter == 'Z' || letter == 'F') slurmd.dynamic = true;
    if (letter == 'f') slurmd.conf = optarg;
    if (letter == 'N') slurmd.node = optarg;
    if (letter == kSettings) slurmd.dynamic_settings = optarg;
    if (letter == kServer) slurmd.configless = true;
  }
  return true;
}

}  // namespace

std::optional<RunningSlurmd> slurmd_at(pid_t pid) {
  const auto process = read_process_file(pid, "comm") == "slurmd\n" ? read_process(pid) : std::nullopt;
  if (!process || !process->is_daemon("slurmd")) return std::nullopt;
  // Any user can name a process slurmd, so root reads its config only if it has seen its executable.
  if (process->program.empty() && geteuid() == 0) return std::nullopt;

  RunningSlurmd slurmd{.pid = pid, .start_ticks = process->start_ticks, .program = process->program};
  slurmd.conf = value_after(read_process_file(pid, "environ").value_or(""), "SLURM_CONF=", '\0').value_or("");
  if (!read_options(read_process_file(pid, "cmdline").value_or(""), slurmd)) return std::nullopt;
  if (!slurmd.conf.empty() && !slurmd.conf.starts_with('/')) {
    slurmd.conf = read_process_link(pid, "cwd") + "/" + slurmd.conf;
  }
  slurmd.identity = formatted("{} {} {}", boot_id(), pid, slurmd.start_ticks);
  return slurmd;
}

std::string boot_id() { return read_if_present("/proc/sys/kernel/random/boot_id").value_or(""); }

std::optional<RunningSlurmd> find_slurmd(const std::string& node) {
  std::vector<RunningSlurmd> running;
  for (const std::string& entry : list_directory("/proc")) {
    const auto pid = to_number<pid_t>(entry);
    if (auto slurmd = pid ? slurmd_at(*pid) : std::nullopt) running.push_back(std::move(*slurmd));
  }
  if (running.empty()) return std::nullopt;
  return *std::ranges::min_element(running, {}, [&](const RunningSlurmd& slurmd) {
    return std::tuple(slurmd.node != node, !slurmd.node.empty(), slurmd.start_ticks);
  });
}

}  // namespace pinfold
