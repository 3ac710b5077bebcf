#include "fake_kernel.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "system/affinity.h"
#include "system/membership.h"

namespace pinfold {
namespace {

FakeKernel* the_kernel = nullptr;

}  // namespace

FakeKernel::FakeKernel(bool is_v1) : v1(is_v1) {
  replace_system_root(root());
  setenv("HWLOC_SYNTHETIC", "package:2 [numa] core:2 pu:2(indexes=0,4,2,6,1,5,3,7)", 1);
  const std::array stand_ins{"/dev/null", "/dev/zero", "/dev/full", "/dev/urandom"};
  std::filesystem::create_directories(root() + "/dev");
  for (unsigned gpu = 0; gpu < stand_ins.size(); ++gpu) {
    std::filesystem::create_symlink(stand_ins.at(gpu), gpu_file(gpu));
    const DeviceId id = device_id(gpu_file(gpu)).value();
    const std::string function = formatted("/sys/devices/pci0000:00/0000:0{}:00.0", gpu);
    tree_.link(formatted("/sys/dev/char/{}:{}", id.major, id.minor), function);
    put(function + "/numa_node", std::to_string(gpu / 2));
    put(function + "/local_cpulist", gpu < 2 ? "0,2,4,6" : "1,3,5,7");
  }
  make_group(PINFOLD_CPUSET, "");
  set_online(cpus("0-7"));
  show_process(getpid());
  the_kernel = this;
}

FakeKernel::~FakeKernel() {
  the_kernel = nullptr;
  unsetenv("HWLOC_XMLFILE");
  replace_system_root("");
}

// Streams live in the shared C++ library, whose calls the linker does not divert.
std::string FakeKernel::get(const std::string& path) const {
  std::string content;
  std::getline(std::ifstream(root() + path), content, '\0');
  return std::string(trim(content));
}

void FakeKernel::put(const std::string& path, const std::string& content) const {
  std::filesystem::create_directories(parent_of(root() + path));
  if (before_call) remove(path);  // a process that is stopped in a read keeps the old content
  std::ofstream(root() + path) << content << '\n';
}

void FakeKernel::remove(const std::string& path) const { std::filesystem::remove(root() + path); }

void FakeKernel::describe_machine(const std::array<std::string, 2>& in_sockets,
                                  const std::string& at_end) const {
  const auto object = [](const char* type, unsigned index, unsigned cpus, unsigned nodes,
                         const std::string& inside) {
    return formatted(
        R"(<object type="{0}" os_index="{1}" cpuset="{2:#x}" complete_cpuset="{2:#x}" nodeset="{3:#x}" complete_nodeset="{3:#x}">{4}</object>)",
        type, index, cpus, nodes, inside);
  };
  std::string sockets;
  for (unsigned socket = 0; socket < 2; ++socket) {
    const unsigned node = 1U << socket;
    std::string inside = object("NUMANode", socket, 0x55U << socket, node, "");
    for (const unsigned cpu : {socket, socket + 2}) {
      const std::string threads =
          object("PU", cpu, 1U << cpu, node, "") + object("PU", cpu + 4, 0x10U << cpu, node, "");
      inside += object("Core", cpu, 0x11U << cpu, node, threads);
    }
    sockets += object("Package", socket, 0x55U << socket, node, inside + in_sockets.at(socket));
  }
  put("/machine.xml", formatted("<?xml version=\"1.0\"?>\n<topology version=\"2.0\">{}{}</topology>",
                                object("Machine", 0, 0xff, 3, sockets), at_end));
  unsetenv("HWLOC_SYNTHETIC");
  setenv("HWLOC_XMLFILE", (root() + "/machine.xml").c_str(), 1);
}

// v1 takes a CPU that goes offline out of each cpuset for good.
void FakeKernel::set_online(const CpuSet& online) {
  online_ = online;
  put("/sys/devices/system/cpu/online", online.list());
  for (auto& [group, own] : cpusets_) {
    if (v1) own &= online;
  }
  cpusets_[""] = online;
  show_cpusets();
}

std::string FakeKernel::directory(pinfold_controller controller, const std::string& group) const {
  return formatted("/sys/fs/cgroup{}{}{}", v1 ? "/" : "", v1 ? controller_name(controller) : "", group);
}

void FakeKernel::make_group(pinfold_controller controller, const std::string& group) {
  const std::string at = directory(controller, group);
  if (std::filesystem::exists(root() + at + "/cgroup.procs")) return;
  if (!group.empty()) make_group(controller, parent_of(group));
  put(at + "/cgroup.procs", "");
  if (!v1) put(at + "/cgroup.controllers", "cpuset cpu memory");
  if (!v1 || controller == PINFOLD_CPUSET) {
    put(at + "/cpuset.mems", "");
    set_cpus(group, "");
  }
  if (!v1) {
    for (const char* limit : {"/memory.max", "/memory.high", "/memory.swap.max"}) put(at + limit, "max");
    put(at + "/memory.events", "oom 0\noom_kill 0");
  } else if (controller == PINFOLD_MEMORY) {
    for (const char* limit : {"/memory.limit_in_bytes", "/memory.memsw.limit_in_bytes"})
      put(at + limit, "9223372036854771712");
    put(at + "/memory.oom_control", "under_oom 0\noom_kill 0");
  }
}

void FakeKernel::set_cpus(const std::string& group, const std::string& list) {
  cpusets_[group] = cpus(trim(list));
  show_cpusets();
}

// On v2 a cpuset with none of its parent's CPUs has all of them.
CpuSet FakeKernel::effective_cpus(const std::string& group) const {
  if (group.empty()) return online_;
  const CpuSet above = effective_cpus(parent_of(group));
  const CpuSet own = cpusets_.at(group) & above;
  return own.empty() && !v1 ? above : own;
}

void FakeKernel::show_cpusets() const {
  for (const auto& [group, own] : cpusets_) {
    const std::string at = directory(PINFOLD_CPUSET, group);
    put(at + "/cpuset.cpus", own.list());
    put(at + (v1 ? "/cpuset.effective_cpus" : "/cpuset.cpus.effective"), effective_cpus(group).list());
  }
}

void FakeKernel::fork(pid_t parent, pid_t child) {
  processes_[child] = processes_[parent];
  memory_policies.erase(child);
  show_process(child);
}

bool FakeKernel::move(pid_t pid, pinfold_controller controller, const std::string& group) {
  const std::string at = directory(controller, group);
  if (v1 && controller == PINFOLD_CPUSET && (cpusets_.at(group).empty() || get(at + "/cpuset.mems").empty()))
    return false;
  const std::string former = std::exchange(processes_[pid].groups.at(slot(controller)), group);
  for (const std::string& changed : {former, group}) {
    std::vector<pid_t> members;
    for (const auto& [each, process] : processes_) {
      if (process.groups.at(slot(controller)) == changed) members.push_back(each);
    }
    put(directory(controller, changed) + "/cgroup.procs", join(members, "\n"));
  }
  show_process(pid);
  return true;
}

void FakeKernel::show_process(pid_t pid) {
  const auto& groups = processes_[pid].groups;
  const auto shown = [&](std::size_t at) { return groups.at(at).empty() ? "/" : groups.at(at); };
  std::string text = "0::" + shown(0);
  if (v1) text = formatted("3:cpuset:{}\n2:memory:{}\n1:devices:{}\n0::/", shown(0), shown(1), shown(2));
  put(formatted("/proc/{}/cgroup", pid), text);
}

bool FakeKernel::set_affinity(pid_t pid, const CpuSet& wanted) {
  if (!wanted.meets(effective_cpus(group_of(pid, PINFOLD_CPUSET)))) return false;
  processes_[pid].affinity = wanted;
  return true;
}

CpuSet FakeKernel::affinity(pid_t pid) {
  return processes_[pid].affinity & effective_cpus(group_of(pid, PINFOLD_CPUSET));
}

// On v1 the denials of all cgroups above add up. On v2 the nearest filter replaces those above it.
bool FakeKernel::may_open(pid_t pid, const std::string& path) {
  const unsigned minor = device_id(path).value().minor;
  for (std::string group = group_of(pid, PINFOLD_DEVICES); !group.empty(); group = parent_of(group)) {
    if (!filters_.contains(group)) continue;
    if (filters_[group].contains(minor)) return false;
    if (!v1) break;
  }
  return true;
}

std::uint64_t FakeKernel::memory_limit(pid_t pid) {
  std::uint64_t least = UINT64_MAX;
  for (std::string group = group_of(pid, PINFOLD_MEMORY); !group.empty(); group = parent_of(group)) {
    const std::string limit =
        get(directory(PINFOLD_MEMORY, group) + (v1 ? "/memory.limit_in_bytes" : "/memory.max"));
    least = std::min(least, to_number<std::uint64_t>(limit).value_or(least));
  }
  return least;
}

namespace {

// A path without the root. Empty for one that is none of the fake kernel's business.
std::string inside_root(const std::string& path) {
  if (the_kernel == nullptr || !path.starts_with(the_kernel->root())) return "";
  return path.substr(the_kernel->root().size());
}

bool is_simulated() { return the_kernel != nullptr && the_kernel->before_call; }
bool may_go_on() { return !is_simulated() || the_kernel->before_call(); }

std::string path_of(int descriptor) {
  if (is_simulated()) return "";
  std::error_code ignored;
  return inside_root(std::filesystem::read_symlink(formatted("/proc/self/fd/{}", descriptor), ignored));
}

Mishap mishap_of(const char* call, const std::string& target) {
  if (the_kernel == nullptr || target.empty()) return Mishap::none;
  if (is_simulated()) return may_go_on() ? Mishap::none : Mishap::fails;
  return the_kernel->saboteur.next(formatted("{} {}", call, target));
}

int failure(int number = EIO) {
  errno = number;
  return -1;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names for --wrap
extern "C" {

int __real_open(const char* path, int flags, mode_t mode);
ssize_t __real_read(int descriptor, void* buffer, size_t size);
ssize_t __real_write(int descriptor, const void* buffer, size_t size);
int __real_access(const char* path, int mode);
void* __real_mmap(void* address, size_t size, int protection, int flags, int descriptor, off_t offset);

int __wrap_open(const char* path, int flags, mode_t mode) {
  if (mishap_of("open", inside_root(path)) == Mishap::fails) return failure();
  return __real_open(path, flags, mode);
}

ssize_t __wrap_read(int descriptor, void* buffer, size_t size) {
  const Mishap mishap = mishap_of("read", path_of(descriptor));
  if (mishap == Mishap::fails) return failure();
  if (mishap == Mishap::lies) return 0;
  const ssize_t result = __real_read(descriptor, buffer, size);
  return result != 0 || may_go_on() ? result : failure();
}

ssize_t __wrap_write(int descriptor, const void* buffer, size_t size) {
  const std::string text(static_cast<const char*>(buffer), size);
  const auto all = static_cast<ssize_t>(size);
  if (the_kernel != nullptr && descriptor == STDERR_FILENO) {
    the_kernel->user_stderr += text;
    return all;
  }
  const std::string path = path_of(descriptor);
  const Mishap mishap = mishap_of("write", path);
  if (mishap == Mishap::fails) return failure();
  if (mishap == Mishap::lies) return all;
  if (!path.ends_with("/cpuset.cpus")) return __real_write(descriptor, buffer, size);
  the_kernel->set_cpus(parent_of(path).substr(the_kernel->directory(PINFOLD_CPUSET, "").size()), text);
  return all;
}

int __wrap_access(const char* path, int mode) {
  if (!may_go_on()) return failure();
  if (!inside_root(path).starts_with("/dev/") || !device_id(path)) return __real_access(path, mode);
  if (mishap_of("access", inside_root(path)) == Mishap::fails) return failure();
  return the_kernel->may_open(the_kernel->running, path) ? 0 : failure(EPERM);
}

int __wrap_setxattr(const char* path, const char*, const char* value, size_t size, int flags) {
  if (!the_kernel->keeps_records) return failure(ENOTSUP);
  if (the_kernel->in_user_namespace) return failure(EPERM);
  if (flags != 0) return failure(ENODATA);
  if (mishap_of("record", inside_root(path)) == Mishap::fails) return failure();
  the_kernel->records[inside_root(path)] = {value, size};
  return 0;
}

ssize_t __wrap_getxattr(const char* path, const char*, char* value, size_t size) {
  if (!may_go_on()) return failure();
  const auto record = the_kernel->records.find(inside_root(path));
  const bool is_there = record != the_kernel->records.end() && !the_kernel->in_user_namespace;
  const std::size_t copied = is_there ? record->second.copy(value, size) : 0;
  if (!may_go_on()) return failure();
  return is_there ? static_cast<ssize_t>(copied) : failure(ENODATA);
}

void* __wrap_mmap(void* address, size_t size, int protection, int flags, int descriptor, off_t offset) {
  if (mishap_of("mmap", "memory") == Mishap::fails) return MAP_FAILED;
  return __real_mmap(address, size, protection, flags, descriptor, offset);
}

// Only the calls for the memory policy come this way.
long __wrap_syscall(long number, std::uintptr_t mode, unsigned long* nodes) {
  if (mishap_of("call", "memory policy") == Mishap::fails) return failure(EINVAL);
  if (number == SYS_set_mempolicy && the_kernel->refuses_memory_policies) return failure(EINVAL);
  auto& policy = the_kernel->memory_policies[the_kernel->running];
  if (number == SYS_set_mempolicy) {
    policy = {static_cast<int>(mode), *nodes};
  } else {
    std::tie(*reinterpret_cast<int*>(mode), *nodes) = policy;  // NOLINT(performance-no-int-to-ptr)
  }
  return 0;
}

int __wrap_sched_getaffinity(pid_t, size_t, KernelMask* mask) {
  if (mishap_of("get", "affinity") == Mishap::fails) return failure();
  *mask = to_kernel_mask(the_kernel->affinity(the_kernel->running));
  return 0;
}

int __wrap_sched_setaffinity(pid_t, size_t, const KernelMask* mask) {
  const Mishap mishap = mishap_of("set", "affinity");
  if (mishap == Mishap::fails) return failure();
  if (mishap == Mishap::lies) return 0;
  return the_kernel->set_affinity(the_kernel->running, to_cpus(*mask)) ? 0 : failure(EINVAL);
}
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

}  // namespace pinfold
