#include "fake_slurm.h"

#include <unistd.h>

#include <cstring>

#include "fence/masks.h"
#include "plugin/host/host.h"

namespace pinfold {
namespace {

FakeSlurm* the_slurm = nullptr;

// For a call that reports whether it worked.
bool attempt(const char* call, const auto& work) {
  const Mishap mishap = the_slurm->kernel.saboteur.next(call);
  if (mishap == Mishap::none) return work();
  return mishap == Mishap::lies;
}

}  // namespace

struct FakeSlurm::Calls {
  static void write_log(pinfold_severity severity, const char* text) {
    the_slurm->log += formatted("{}: {}\n", std::array{"info", "warning", "error"}.at(severity), text);
  }

  static size_t list(const GpuList& allocated, const pinfold_device** devices) {
    for (pinfold_device& device : the_slurm->devices)
      device.allocated = std::ranges::count(allocated, device.index) > 0;
    *devices = the_slurm->devices.data();
    return the_slurm->devices.size();
  }
  static size_t named_devices(unsigned task, const pinfold_device** devices) {
    return list(the_slurm->task_gpus.at(task), devices);
  }
  static size_t list_devices(pinfold_level level, unsigned task, const pinfold_device** devices) {
    if (level == PINFOLD_NODE) return list({}, devices);
    if (level == PINFOLD_JOB) return list(the_slurm->job_gpus, devices);
    if (level == PINFOLD_STEP || the_slurm->step.shares_devices) return list(the_slurm->step_gpus, devices);
    return named_devices(task, devices);
  }
  static size_t gres_records(const pinfold_gres_record** records) {
    *records = the_slurm->gres_records.data();
    return the_slurm->gres_records.size();
  }

  static bool open_controller(pinfold_controller) {
    return attempt("open_controller", [] { return true; });
  }
  static bool create_groups(pinfold_controller controller) {
    const bool done = attempt("create_groups", [&] {
      the_slurm->make_groups(controller);
      return true;
    });
    if (done) ++the_slurm->undestroyed_groups;
    return done;
  }
  static bool destroy_groups(pinfold_controller) {
    --the_slurm->undestroyed_groups;
    return attempt("destroy_groups", [] { return true; });
  }
  static bool move_to_step(pinfold_controller controller, pid_t pid) {
    const std::string group = the_slurm->step_group() + (the_slurm->kernel.v1 ? "" : "/task_special");
    return attempt("move_to_step", [&] { return the_slurm->move(controller, group, pid); });
  }
  static bool move_to_task(pinfold_controller controller, unsigned owner, pid_t pid) {
    return attempt("move_to_task", [&] {
      return the_slurm->move(controller, the_slurm->group_at(PINFOLD_TASK, owner), pid);
    });
  }

  static bool set_memory(pinfold_level level, const pinfold_memory_limits* limits) {
    return attempt("set_memory", [&] {
      const FakeKernel& cgroups = the_slurm->kernel;
      const std::string directory = cgroups.directory(PINFOLD_MEMORY, the_slurm->group_at(level, 0));
      if (!std::filesystem::exists(cgroups.root() + directory)) return false;
      const auto put = [&](const char* file, std::uint64_t bytes) {
        cgroups.put(directory + file, std::to_string(bytes));
      };
      put(cgroups.v1 ? "/memory.limit_in_bytes" : "/memory.max", limits->hard);
      put(cgroups.v1 ? "/memory.soft_limit_in_bytes" : "/memory.high", limits->soft);
      if (limits->with_swap == PINFOLD_UNSET) return true;
      if (cgroups.v1) put("/memory.memsw.limit_in_bytes", limits->with_swap);
      if (!cgroups.v1) put("/memory.swap.max", limits->with_swap - limits->hard);
      return true;
    });
  }
  static bool add_to_filter(pinfold_level, unsigned, const pinfold_device* device) {
    return attempt("add_to_filter", [&] {
      if (!device->allocated) the_slurm->denied_minors_.insert(device->minor);
      return true;
    });
  }
  static bool load_filter(pinfold_level level, unsigned task) {
    std::set<unsigned> denied = std::exchange(the_slurm->denied_minors_, {});
    return attempt("load_filter", [&] {
      the_slurm->kernel.load_filter(the_slurm->group_at(level, task), denied);
      return true;
    });
  }
  static bool count_oom_kills(uint64_t* kills) {
    return attempt("count_oom_kills", [&] {
      const FakeKernel& cgroups = the_slurm->kernel;
      const char* file = cgroups.v1 ? "/memory.oom_control" : "/memory.events";
      const std::string counts =
          cgroups.get(cgroups.directory(PINFOLD_MEMORY, the_slurm->step_group()) + file);
      *kills = to_number<unsigned>(counts.substr(counts.rfind(' ') + 1)).value_or(0);
      return true;
    });
  }

  static unsigned rank(unsigned task) {
    if (the_slurm->placement_throws) throw std::bad_alloc();
    return task;
  }

  static const char* look_up(const Environment& environment, const char* name) {
    const auto found = environment.find(name);
    return found == environment.end() ? nullptr : found->second.c_str();
  }
  static bool set_variable(const char* name, const char* value) {
    return attempt("set_variable", [&] {
      const pid_t task = the_slurm->kernel.running;
      Environment& environment = task == 0 ? the_slurm->job_variables : the_slurm->task_variables[task];
      if (value == nullptr) {
        environment.erase(name);
      } else {
        environment[name] = value;
      }
      return true;
    });
  }

  static pinfold_gres_flag gres_flag() {
    ++the_slurm->gres_flag_requests;
    const bool answers =
        the_slurm->kernel.saboteur.next("gres_flag") == Mishap::none && the_slurm->slurmctld_answers;
    return answers ? the_slurm->gres_flag : PINFOLD_NO_ANSWER;
  }
  static bool drain(const char* reason) {
    if (the_slurm->slurmctld_answers) the_slurm->drain_reason = reason;
    return the_slurm->slurmctld_answers;
  }

  static constexpr pinfold_host kTable{
      .log = write_log,
      .devices = list_devices,
      .named_devices = named_devices,
      .gres_records = gres_records,
      .can_limit_swap = [] { return the_slurm->has_swap_accounting; },
      .can_load_device_program = [] { return the_slurm->has_bpf_token; },
      .open_controller = open_controller,
      .create_groups = create_groups,
      .destroy_groups = destroy_groups,
      .move_to_step = move_to_step,
      .move_to_task = move_to_task,
      .set_memory = set_memory,
      .add_to_filter = add_to_filter,
      .load_filter = load_filter,
      .watch_oom = [] {},
      .count_oom_kills = count_oom_kills,
      .rank = rank,
      .set_cpu_frequency = [](const char*) {},
      .set_cores = [](const char* of_job,
                      const char* of_step) { the_slurm->spank_cores = formatted("{} {}", of_job, of_step); },
      .set_masks = [](const char* masks) { the_slurm->masks_ = masks; },
      .choose_devices_from = [](unsigned, const char* mask) { the_slurm->device_masks.emplace_back(mask); },
      .job_variable = [](const char* name) { return look_up(the_slurm->job_variables, name); },
      .gpu_variable = [](const char* name) { return look_up(the_slurm->gpu_variables, name); },
      .set_variable = set_variable,
      .keep_gpu_variables = [] {},
      .gres_flag = gres_flag,
      .drain = drain,
  };
};

FakeSlurm::FakeSlurm(bool v1) : kernel(v1), spool_(kernel.root() + "/spool") {
  the_slurm = this;
  std::filesystem::create_directory(spool_);
  for (unsigned gpu = 0; gpu < 4; ++gpu) device_paths_.push_back(kernel.gpu_file(gpu));
  for (unsigned gpu = 0; gpu < 4; ++gpu) {
    const DeviceId id = device_id(device_paths_[gpu]).value();
    devices.push_back({device_paths_[gpu].c_str(), id.major, id.minor, gpu});
  }
  kernel.make_group(PINFOLD_CPUSET, "/slurm");
  if (v1) {
    kernel.set_cpus("/slurm", "0-7");
    kernel.put("/sys/fs/cgroup/cpuset/cpuset.mems", "0-1");
    kernel.put("/sys/fs/cgroup/cpuset/slurm/cpuset.mems", "0-1");
  }

  node.release = pinfold_release_of(24U << 16U | 11U << 8U);
  node.name = "n1";
  node.spool_dir = spool_.c_str();
  node.task_plugins = "task/cgroup_pinfold,task/affinity";
  node.gres_types = "gpu";
  node.cgroup_mount = "/sys/fs/cgroup";
  node.sockets = node.cores_per_socket = node.threads_per_core = 2;
  node.cpus = 8;
  node.cpu_table = cpu_table.data();
  node.cpu_table_size = cpu_table.size();
  node.memory_mib = 800;
  node.schedules_memory = true;
  node.cgroup = fenced_node().cgroup;

  step.job_id = 7;
  step.user_id = 1000;
  step.user_name = "alice";
  step.id = "0";
  step.v1_job_cgroup = "/slurm/uid_1000/job_7";
  step.job_cores = step.step_cores = "0";
  step.job_memory_mib = 200;
  step.step_memory_mib = 100;
  step.tasks = step.cpus_per_task = 1;
}

FakeSlurm::~FakeSlurm() { the_slurm = nullptr; }

void FakeSlurm::ask_for_a_gpu_each() {
  step.job_cores = step.step_cores = "0-3";
  step.tasks = 4;
  step.cpus_per_task = 2;
  step.cpu_bind_kind = PINFOLD_BIND_MASKS;
  step.cpu_bind = "0x11,0x22,0x44,0x88";
  step.device_bind = "gres/gpu:per_task:1";
  job_gpus = step_gpus = {0, 1, 2, 3};
  task_gpus = {{0}, {1}, {2}, {3}};
}

std::string FakeSlurm::job_group() const {
  return formatted("{}/job_{}", kernel.v1 ? "/slurm/uid_1000" : v2_scope, step.job_id);
}

std::string FakeSlurm::step_group() const {
  return job_group() + "/step_" + step.id + (kernel.v1 ? "" : "/user");
}

std::string FakeSlurm::group_at(pinfold_level level, unsigned task) const {
  if (level == PINFOLD_JOB) return job_group();
  if (level == PINFOLD_STEP) return step_group();
  return formatted("{}/task_{}", step_group(), task);
}

void FakeSlurm::make_groups(pinfold_controller controller) {
  kernel.make_group(controller, step_group());
  if (!kernel.v1) move(controller, parent_of(step_group()) + "/slurm", getpid());
}

bool FakeSlurm::move(pinfold_controller controller, const std::string& group, pid_t pid) {
  kernel.make_group(controller, group);
  return kernel.move(pid, controller, group);
}

bool FakeSlurm::start_slurmd() { return pinfold_daemon_start(&Calls::kTable, &node); }

std::vector<std::string> FakeSlurm::launch() {
  const bool tracks_by_v2 = proctrack_cgroup && !kernel.v1;
  if (step.kind != PINFOLD_EXTERN) pinfold_daemon_launch(&node, node.sockets * node.cores_per_socket);
  if (tracks_by_v2) make_groups(PINFOLD_CPUSET);
  task_variables.clear();
  kernel.running = 0;
  masks_ = or_empty(step.cpu_bind);
  pinfold_step_prepare(&Calls::kTable, &node, &step);
  if (step.kind == PINFOLD_EXTERN) return {};

  const std::vector<CpuSet> masks = parse_masks(PINFOLD_BIND_MASKS, masks_);
  const bool has_affinity = or_empty(node.task_plugins).ends_with("affinity") && !masks.empty();
  for (unsigned task = 0; task < step.tasks; ++task) {
    kernel.fork(getpid(), pid_of(task));
    if (tracks_by_v2) move(PINFOLD_CPUSET, step_group() + "/task_special", pid_of(task));
    if (node.accounts_by_cgroup) move(PINFOLD_MEMORY, group_at(PINFOLD_TASK, task), pid_of(task));
    const bool fenced =
        pinfold_task_admit(task, pid_of(task)) && (task + 1 < step.tasks || pinfold_step_fence_tasks());
    // When task/affinity fails, Slurm ends the launch.
    if (fenced && has_affinity && !kernel.set_affinity(pid_of(task), masks[task % masks.size()])) return {};
  }
  std::vector<std::string> started;
  for (unsigned task = 0; task < step.tasks; ++task) {
    kernel.running = pid_of(task);
    if (pinfold_task_may_start(task)) started.push_back(observe(task));
  }
  return started;
}

std::string FakeSlurm::observe(unsigned task) {
  const pid_t pid = pid_of(task);
  std::string gpus;
  for (unsigned gpu = 0; gpu < device_paths_.size(); ++gpu) {
    if (kernel.may_open(pid, device_paths_[gpu])) gpus += std::to_string(gpu);
  }
  const std::uint64_t mib = kernel.memory_limit(pid) >> 20U;
  return formatted("cpus={} mem={} gpus={}", kernel.affinity(pid).list(),
                   mib > node.memory_mib ? "max" : std::to_string(mib), gpus);
}

unsigned FakeSlurm::finish(bool tasks_fail) {
  unsigned out_of_memory = 0;
  for (unsigned task = 0; task < step.tasks; ++task) {
    if (pinfold_task_ended_in_oom(task, tasks_fail)) ++out_of_memory;
  }
  pinfold_step_finish();
  return out_of_memory;
}

}  // namespace pinfold
