// A step's life in slurmstepd, from its plan to its last cgroup. Methods throw Error.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fence.h"
#include "launch.h"
#include "pinfold/proof.h"
#include "verdict.h"

namespace pinfold {

class Step {
 public:
  Step(const pinfold_host& host, const pinfold_step& step);

  void prepare(const pinfold_node& node, const pinfold_step& step);
  void place(unsigned task, pid_t pid);
  void fence_devices(unsigned task);
  void adopt(pid_t pid);
  void shrink_memory(std::uint64_t job_mib, std::uint64_t step_mib);
  bool ended_in_oom(unsigned task, bool failed);
  bool finish();

  // Logs the cause, drains the node for a NodeFault, and keeps every task from starting.
  void refuse(const std::exception& cause);
  bool refused() const { return refused_; }

  // In the task's own process.
  bool may_start(unsigned task);

  const pinfold_host& host() const { return host_; }

 private:
  Launch& launch();
  void limit_devices(pinfold_level level, unsigned task, const Grants& grants, const Grants* outer);
  void log_summary(const pinfold_step& step);
  void note_if_remote(unsigned task, const Grants& grants);
  void report_binding(unsigned task, std::span<const bool> granted);
  void tell_of_refusal();
  void tell_user(std::string_view text) const;

  const pinfold_host& host_;
  const unsigned tasks_;
  const bool devices_per_task_;
  const bool groups_per_task_;
  const bool shows_binding_;
  const bool placement_known_;
  bool shares_groups_;
  std::uint64_t job_memory_mib_;
  std::uint64_t step_memory_mib_;

  std::string node_name_;
  bool logs_devices_ = false;
  std::optional<Launch> launch_;
  std::optional<Verdict> verdict_;
  KernelMask allowed_cpus_{};
  Fence fence_;
  std::map<Grants, unsigned> group_owners_;
  const std::pair<const Grants, unsigned>* last_group_ = nullptr;
  bool refused_ = false;
  std::vector<unsigned> remote_ranks_;
  unsigned ended_ = 0;
  bool watching_oom_ = false;
  bool oom_reported_ = false;
};

}  // namespace pinfold
