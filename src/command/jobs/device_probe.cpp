// On v1, the child joins each job's devices cgroup for a moment, and none of the job's other cgroups. On v2
// that would make it part of the job. So it joins a cgroup of its own, and attaches each job's device
// programs to that in turn.
#include "command/jobs/device_probe.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/files.h"
#include "command/jobs/job_search.h"
#include "command/process/child.h"

namespace pinfold {
namespace {

constexpr const char* kNotTried = "?";

int call_bpf(int command, bpf_attr& attributes) {
  return static_cast<int>(syscall(SYS_bpf, command, &attributes, sizeof attributes));
}

// The kernel refuses a request with any stray byte, and {} clears only a union's first member.
bpf_attr blank_request() {
  bpf_attr attributes;
  explicit_bzero(&attributes, sizeof attributes);
  return attributes;
}

// Attaches the device programs of one cgroup to another, and detaches them when it is destroyed.
class BorrowedPrograms {
 public:
  explicit BorrowedPrograms(const std::string& borrower) : borrower_(borrower, O_DIRECTORY) {}
  BorrowedPrograms(const BorrowedPrograms&) = delete;
  BorrowedPrograms& operator=(const BorrowedPrograms&) = delete;

  ~BorrowedPrograms() {
    for (const int program : programs_) {
      bpf_attr detach = request_for(program);
      if (call_bpf(BPF_PROG_DETACH, detach) != 0) _exit(1);  // every later answer would be wrong
      close(program);
    }
  }

  bool borrow_from(const File& lender) {
    std::array<std::uint32_t, 64> ids{};  // the kernel's limit for a cgroup
    bpf_attr query = blank_request();
    query.query.target_fd = static_cast<std::uint32_t>(lender.descriptor());
    query.query.attach_type = BPF_CGROUP_DEVICE;
    query.query.query_flags = BPF_F_QUERY_EFFECTIVE;
    query.query.prog_ids = reinterpret_cast<std::uintptr_t>(ids.data());
    query.query.prog_cnt = ids.size();
    if (call_bpf(BPF_PROG_QUERY, query) != 0) return false;
    for (const std::uint32_t id : std::span(ids).first(query.query.prog_cnt)) {
      bpf_attr find = blank_request();
      find.prog_id = id;
      const int program = call_bpf(BPF_PROG_GET_FD_BY_ID, find);
      if (program < 0) return false;
      bpf_attr attach = request_for(program);
      attach.attach_flags = BPF_F_ALLOW_MULTI;
      if (call_bpf(BPF_PROG_ATTACH, attach) != 0) return false;
      programs_.push_back(program);
    }
    return true;
  }

 private:
  bpf_attr request_for(int program) const {
    bpf_attr request = blank_request();
    request.target_fd = static_cast<std::uint32_t>(borrower_.descriptor());
    request.attach_bpf_fd = static_cast<std::uint32_t>(program);
    request.attach_type = BPF_CGROUP_DEVICE;
    return request;
  }

  File borrower_;
  std::vector<int> programs_;
};

void join_cgroup(const std::string& directory) { File(directory + "/cgroup.procs", O_WRONLY).write_all("0"); }

// A digit for each device: 1 where this process may open it.
std::string try_devices(std::span<const GresDevice> devices) {
  std::string digits;
  for (const GresDevice& device : devices) {
    const bool opens = access(device.path.c_str(), R_OK) == 0;
    if (!opens && errno != EPERM && errno != ENOENT) return kNotTried;
    digits += opens ? '1' : '0';
  }
  return digits;
}

// `scratch` is the cgroup of v2 that this process is in. It is empty on v1.
std::string try_group(const std::string& directory, const std::string& scratch,
                      std::span<const GresDevice> devices) try {
  if (scratch.empty()) {
    join_cgroup(directory);
    return try_devices(devices);
  }
  BorrowedPrograms programs(scratch);
  return programs.borrow_from(File(directory, O_DIRECTORY)) ? try_devices(devices) : kNotTried;
} catch (const Error&) {
  return kNotTried;
}

}  // namespace

std::map<std::string, Grants> probe_devices(const std::string& cgroup_root, bool v1,
                                            const std::set<std::string>& groups,
                                            std::span<const GresDevice> devices) {
  std::map<std::string, Grants> open;
  if (devices.empty()) {
    for (const std::string& group : groups) open[group] = {};
    return open;
  }
  if (groups.empty() || geteuid() != 0) return open;
  const std::string hierarchy = v1 ? cgroup_root + "/devices" : cgroup_root;
  const std::string scratch = v1 ? "" : formatted("{}/pinfold-audit-{}", cgroup_root, getpid());
  if (!v1 && mkdir(scratch.c_str(), 0700) != 0) return open;
  const auto answer = output_of([&] {
    prctl(PR_SET_NAME, kProbeName);
    if (!v1) join_cgroup(scratch);
    for (const std::string& group : groups)
      print_to(stdout, "{}\n", try_group(hierarchy + group, scratch, devices));
    return true;
  });
  if (!v1) rmdir(scratch.c_str());
  if (!answer) return open;
  const std::vector<std::string_view> lines = split(*answer, "\n");
  auto line = lines.begin();
  for (const std::string& group : groups) {
    const std::string_view digits = *line++;
    if (digits == kNotTried) continue;
    for (const char digit : digits) open[group].push_back(digit == '1');
  }
  return open;
}

}  // namespace pinfold
