// What the kernel has counted for a job and for one of its steps, on cgroup v1 or v2. It only reads, and a
// file that cannot be read leaves its figure unknown.
#pragma once

#include "record/step_record.h"
#include "system/membership.h"

namespace pinfold {

class CgroupUsage {
 public:
  // `stepd` has the cgroups of the step's slurmstepd.
  explicit CgroupUsage(const Membership& stepd);

  Usage of_job() const { return usage_of(job_); }
  Usage of_step() const;
  // Nothing unless the kernel has killed a process of the step.
  std::optional<OutOfMemory> out_of_memory() const;

 private:
  using Count = std::optional<std::uint64_t>;

  std::string directory(const char* v1_controller, const std::string& group) const;
  Usage usage_of(const std::string& group) const;
  Count limit_of(const std::string& group) const;
  Count shared_memory_of(const std::string& group) const;
  Count kills_in(const std::string& group) const;
  bool reached_limit(const std::string& group) const;

  bool v1_;
  std::string job_;   // this and step_ are empty if Slurm has made no cgroups
  std::string step_;  // where the user's processes are
};

}  // namespace pinfold
