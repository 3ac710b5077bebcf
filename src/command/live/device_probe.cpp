// The kernel shows neither v1's denials nor what a v2 program means, so a child process tries them.
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/files.h"
#include "command/live/child.h"
#include "command/live/running.h"

namespace pinfold {
namespace {

long call_bpf(int command, bpf_attr& attributes) {
  return syscall(SYS_bpf, command, &attributes, sizeof attributes);
}

bpf_attr zeroed() {
  bpf_attr attributes;
  explicit_bzero(&attributes, sizeof attributes);
  return attributes;
}

// Attaches the device programs that govern one cgroup to another.
bool copy_programs(const File& from, const File& to) {
  std::array<std::uint32_t, 64> ids{};  // the kernel's limit for a cgroup
  bpf_attr query = zeroed();
  query.query.target_fd = static_cast<std::uint32_t>(from.descriptor());
  query.query.attach_type = BPF_CGROUP_DEVICE;
  query.query.query_flags = BPF_F_QUERY_EFFECTIVE;
  query.query.prog_ids = reinterpret_cast<std::uintptr_t>(ids.data());
  query.query.prog_cnt = ids.size();
  if (call_bpf(BPF_PROG_QUERY, query) != 0) return false;
  for (const std::uint32_t id : std::span(ids).first(query.query.prog_cnt)) {
    bpf_attr find = zeroed();
    find.prog_id = id;
    const long program = call_bpf(BPF_PROG_GET_FD_BY_ID, find);
    bpf_attr attach = zeroed();
    attach.target_fd = static_cast<std::uint32_t>(to.descriptor());
    attach.attach_bpf_fd = static_cast<std::uint32_t>(program);
    attach.attach_type = BPF_CGROUP_DEVICE;
    attach.attach_flags = BPF_F_ALLOW_MULTI;
    if (program < 0 || call_bpf(BPF_PROG_ATTACH, attach) != 0) return false;
  }
  return true;
}

bool try_devices_in(const std::string& directory, std::span<const GresDevice> devices) {
  File(directory + "/cgroup.procs", O_WRONLY).write_all("0");
  for (const GresDevice& device : devices) {
    const bool opens = access(device.path.c_str(), R_OK) == 0;
    if (!opens && errno != EPERM && errno != ENOENT) return false;
    print_to(stdout, "{:d}", opens);
  }
  return true;
}

}  // namespace

// On v2 the child stays out of the job. On v1 it joins the job's device cgroup alone, for a moment.
std::optional<Grants> probe_devices(const std::string& cgroup_root, const std::string& group, bool v1,
                                    std::span<const GresDevice> devices) {
  if (devices.empty()) return Grants();
  if (geteuid() != 0) return std::nullopt;
  const std::string scratch = formatted("{}/pinfold-audit-{}", cgroup_root, getpid());
  if (!v1 && mkdir(scratch.c_str(), 0700) != 0) return std::nullopt;
  const auto answer = output_of([&] {
    try {
      if (v1) return try_devices_in(cgroup_root + "/devices" + group, devices);
      return copy_programs(File(cgroup_root + group, O_DIRECTORY), File(scratch, O_DIRECTORY)) &&
             try_devices_in(scratch, devices);
    } catch (const Error&) {
      return false;
    }
  });
  if (!v1) rmdir(scratch.c_str());
  if (!answer) return std::nullopt;
  Grants grants;
  for (const char opens : *answer) grants.push_back(opens == '1');
  return grants;
}

}  // namespace pinfold
