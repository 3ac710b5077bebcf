// A made-up /proc and cgroup v2 tree with jobs in it, laid out as proc(5) and Slurm do.
#pragma once

#include <unistd.h>

#include "command/audit/audit.h"
#include "support.h"

namespace pinfold {

struct MadeUpProcess {
  std::string name = "work";
  pid_t parent = 1;
  uid_t user = 1000;
  std::string group = "/";
  std::vector<std::string> threads{"0"};  // the affinity of each
  char state = 'S';
  unsigned flags = 0x400000;  // the kernel's
  std::string program = "/usr/bin/work";
};

class BusyNode {
 public:
  static constexpr const char* kScope = "/system.slice/slurmstepd.scope";

  BusyNode() {
    replace_system_root(tree.root());
    add_process({.name = "systemd", .parent = 0, .user = 0});
  }
  ~BusyNode() { replace_system_root(""); }
  BusyNode(const BusyNode&) = delete;
  BusyNode& operator=(const BusyNode&) = delete;

  std::string cgroup_root() const { return tree.root() + "/cgroup"; }

  pid_t add_process(const MadeUpProcess& process) {
    if (next_id_ == getpid()) ++next_id_;  // audit leaves itself out
    const pid_t pid = next_id_;
    const std::string stat = formatted(
        "{} ({}) {} {} 1 1 0 -1 {} 0 0 0 0 5 5 0 0 20 0 {} 0 100 {} 17 0 0 0\n", pid, process.name,
        process.state, process.parent, process.flags, process.threads.size(), join(std::vector(15, 0), " "));
    const auto write_files = [&](const std::string& directory, const std::string& affinity) {
      tree.file(directory + "/stat", stat);
      tree.file(directory + "/status",
                formatted("Name:\t{0}\nState:\t{1}\nUid:\t{2}\t{2}\t{2}\t{2}\n{3}Cpus_allowed_list:\t{4}\n",
                          process.name, process.state, process.user, other_status_lines_, affinity));
    };
    write_files(formatted("/proc/{}", pid), process.threads.front());
    tree.file(formatted("/proc/{}/cgroup", pid), formatted("0::{}\n", process.group));
    std::filesystem::create_symlink(process.program, formatted("{}/proc/{}/exe", tree.root(), pid));
    for (const std::string& affinity : process.threads) {
      const pid_t thread = next_id_++;
      if (process.threads.size() == 1) break;  // nothing reads the copy of a lone thread's files
      write_files(formatted("/proc/{}/task/{}", pid, thread), affinity);
    }
    members_[process.group] += formatted("{}\n", pid);
    tree.file(formatted("/cgroup{}/cgroup.procs", process.group), members_[process.group]);
    return pid;
  }

  // A step whose tasks may use these CPUs and 40 MiB, with its slurmstepd. Returns what a task of it is like.
  MadeUpProcess add_step(unsigned job, const std::string& step, const std::string& cpu_list) {
    const std::string group = formatted("{}/job_{}/step_{}", kScope, job, step);
    for (const std::string& each :
         {parent_of(group), group, group + "/slurm", group + "/user", group + "/user/task_0"}) {
      const std::string directory = "/cgroup" + each;
      tree.file(directory + "/cgroup.procs", "");
      tree.file(directory + "/cpuset.cpus.effective", cpu_list + "\n");
      tree.file(directory + "/memory.max", each.ends_with("user") ? "41943040\n" : "max\n");
      tree.file(directory + "/memory.numa_stat", "anon N0=3145728 N1=1048576\nfile N0=9437184 N1=0\n");
    }
    const pid_t stepd = add_process(
        {.name = "slurmstepd", .user = 0, .group = group + "/slurm", .program = "/usr/sbin/slurmstepd-wlm"});
    tree.file(formatted("/proc/{}/cmdline", stepd), formatted("slurmstepd: [{}.{}]", job, step));
    return {.parent = stepd, .group = group + "/user/task_0", .threads = {cpu_list}};
  }

  void end_process(pid_t pid) const {
    std::filesystem::remove_all(formatted("{}/proc/{}", tree.root(), pid));
  }

  ScratchTree tree;

 private:
  pid_t next_id_ = 1;
  std::map<std::string, std::string> members_;
  std::string other_status_lines_ = join(std::vector<std::string>(50, "VmSomething:\t   12345 kB\n"), "");
};

}  // namespace pinfold
