// Slurm and the shim, as the C++ code sees them: the calls of abi.h, made and answered in Slurm's order.
#pragma once

#include <string>
#include <vector>

#include "fake_kernel.h"

namespace pinfold {

using Environment = std::map<std::string, std::string>;
using GpuList = std::vector<unsigned>;

class FakeSlurm {
 public:
  // A node with every fence on, and a step of one task on core 0.
  explicit FakeSlurm(bool v1);
  ~FakeSlurm();
  FakeSlurm(const FakeSlurm&) = delete;
  FakeSlurm& operator=(const FakeSlurm&) = delete;

  // srun -n4 -c2 --gpus-per-task=1, with the masks that task/affinity deals round the sockets.
  void ask_for_a_gpu_each();

  bool start_slurmd();
  // Takes the step up to its tasks' exec. Returns a line for each task that started, such as
  // "cpus=0,4 mem=100 gpus=01", from the kernel.
  std::vector<std::string> launch();
  // Ends the tasks and the step. Returns how many were reported as out of memory.
  unsigned finish(bool tasks_fail = false);

  // Where the step's limits are.
  std::string step_group() const;
  static pid_t pid_of(unsigned task) { return static_cast<pid_t>(5'000'000 + task); }

  FakeKernel kernel;

  // The config and the job, to be changed by a test.
  pinfold_node node{};
  pinfold_step step{};
  std::vector<std::uint16_t> cpu_table{0, 4, 2, 6, 1, 5, 3, 7};
  std::vector<pinfold_gres_record> gres_records{{"gpu", nullptr, 4, false}};
  std::vector<pinfold_device> devices;
  GpuList job_gpus;
  GpuList step_gpus;
  std::vector<GpuList> task_gpus;
  Environment job_variables;
  Environment gpu_variables;
  std::string v2_scope = "/slurm";
  bool proctrack_cgroup = true;
  bool has_swap_accounting = true;
  bool has_bpf_token = true;
  bool slurmctld_answers = true;
  bool placement_throws = false;  // at its first call
  pinfold_gres_flag gres_flag = PINFOLD_NO_FLAG;

  // What pinfold did.
  std::string log;
  std::map<pid_t, Environment> task_variables;
  std::string spank_cores;                // the job's and the step's, if they were replaced
  std::vector<std::string> device_masks;  // by which Slurm was to choose each task's devices
  std::string drain_reason;
  unsigned gres_flag_requests = 0;
  int undestroyed_groups = 0;

 private:
  struct Calls;

  std::string job_group() const;
  std::string group_at(pinfold_level level, unsigned task) const;
  void make_groups(pinfold_controller controller);
  bool move(pinfold_controller controller, const std::string& group, pid_t pid);
  std::string observe(unsigned task);

  std::string spool_;
  std::string masks_;
  std::vector<std::string> device_paths_;
  std::set<unsigned> denied_minors_;
};

}  // namespace pinfold
