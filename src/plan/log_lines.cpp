#include "plan/log_lines.h"

#include <algorithm>

#include "plan/report.h"

namespace pinfold {
namespace {

// Slurm cuts a line for syslog at 500 bytes. A line of ranks stays well below that.
constexpr std::size_t kLongestLogLine = 400;
constexpr std::size_t kLongestCpuLists = 200;

const char* unless_enforced(bool enforced) { return enforced ? "" : " (not enforced)"; }

void add_each_device(const Node& node, const std::string& who, const Grants& grants,
                     std::vector<LogLine>& lines) {
  for (const GresDevice& device : node.devices) {
    const char* access = granted_by_any_name(node.devices, grants, device.id) ? "allowed" : "denied";
    lines.push_back(
        {PINFOLD_INFO, message("{} is {} device {} ({})", who, access, device.path, device.id.text())});
  }
}

// The CPUs of ranks that follow each other, in as few words as tell which has which.
class CpusOfRanks {
 public:
  explicit CpusOfRanks(const CpuSet& first) : first_(first), all_(first), lists_(first.list()) {}

  // False where the text would grow too long.
  bool add(const CpuSet& cpus) {
    const bool stays_same = same_ && cpus == first_;
    const bool stays_in_order =
        in_order_ && !cpus.empty() && cpus.size() == first_.size() && number(*cpus.begin()) >= all_.extent();
    if (!stays_same && !stays_in_order && lists_.size() > kLongestCpuLists) return false;
    same_ = stays_same;
    in_order_ = stays_in_order;
    all_ |= cpus;
    if (lists_.size() <= kLongestCpuLists) lists_ += " / " + cpus.list();
    return true;
  }

  std::string text() const {
    if (first_.empty()) return "that task/affinity chose";
    if (same_) return first_.list();
    return in_order_ ? formatted("{}, {} each in order,", all_.list(), first_.size()) : lists_;
  }

 private:
  const CpuSet& first_;
  CpuSet all_;
  std::string lists_;  // each rank's; incomplete once it is too long
  bool same_ = true;
  bool in_order_ = true;
};

// "/dev/nvidia1 (cache)", or for a task's share by rank "/dev/nvidia1 of /dev/nvidia[0-3] (cache)".
std::string devices_and_nearness(const Node& node, const TaskPlan& task, std::optional<Nearness> nearness) {
  if (!nearness) return "no devices";
  if (task.own_devices.empty()) return "unknown devices";
  std::string text = list_device_ranges(node.devices, task.meant_devices);
  if (task.meant_devices != task.own_devices)
    text += " of " + list_device_ranges(node.devices, task.own_devices);
  return formatted("{} ({})", text, nearness_name(*nearness));
}

// A part for each run of tasks that have the same devices and nearness.
std::vector<std::string> describe_ranks(const Node& node, const StepPlan& plan,
                                        const TaskNearness& nearness) {
  std::vector<std::string> parts;
  for (std::size_t first = 0, next = 0; first < plan.tasks.size(); first = next) {
    const TaskPlan& model = plan.tasks[first];
    IdSet<unsigned> ranks;
    ranks.add(model.rank);
    CpusOfRanks cpus(model.cpus);
    for (next = first + 1; next < plan.tasks.size(); ++next) {
      const TaskPlan& task = plan.tasks[next];
      const bool has_same_devices =
          task.own_devices == model.own_devices && task.meant_devices == model.meant_devices;
      const bool rank_rises = task.rank > plan.tasks[next - 1].rank;
      if (!has_same_devices || nearness[next] != nearness[first] || !rank_rises || !cpus.add(task.cpus))
        break;
      ranks.add(task.rank);
    }
    parts.push_back(formatted("{} {} on CPUs {} with {}", next - first == 1 ? "rank" : "ranks", ranks.list(),
                              cpus.text(), devices_and_nearness(node, model, nearness[first])));
  }
  return parts;
}

LogLine step_heading(const StepPlan& plan) {
  const std::uint64_t mib = plan.memory ? plan.memory->step.hard >> 20U : plan.allocated_mib.step;
  // task/affinity has logged its own masks, which are then no longer true.
  const bool moved = !plan.new_masks.empty() || plan.tasks_bind_themselves;
  return {PINFOLD_INFO,
          message("job {} step {}: user {}, CPUs {}, memory {} MiB{}", plan.job_id, plan.step_id, plan.user,
                  plan.cpus.step.list(), mib, moved ? ", tasks moved" : "")};
}

void add_ranks(const Node& node, const StepPlan& plan, const TaskNearness& nearness,
               std::vector<LogLine>& lines) {
  lines.push_back(step_heading(plan));
  for (const std::string& part : describe_ranks(node, plan, nearness)) {
    if (lines.back().text.size() + part.size() < kLongestLogLine) {
      lines.back().text += "; " + part;
    } else {
      lines.push_back({PINFOLD_INFO, formatted("job {} step {}: {}", plan.job_id, plan.step_id, part)});
    }
  }
}

void add_remote_tasks(const StepPlan& plan, const TaskNearness& nearness, std::vector<LogLine>& lines) {
  IdSet<unsigned> ranks;
  const TaskPlan* example = nullptr;
  for (std::size_t at = 0; at < plan.tasks.size(); ++at) {
    if (nearness[at] != Nearness::remote) continue;
    example = &plan.tasks[at];
    ranks.add(example->rank);
  }
  if (example == nullptr) return;
  lines.push_back({PINFOLD_INFO, message("tasks {} have CPUs on another socket than their devices: {}",
                                         ranks.list(), explain_distance(plan, *example))});
}

// A script's processes may use any of the job's CPUs, so it is far only if all of those are.
void add_remote_script(const Node& node, const StepPlan& plan, std::vector<LogLine>& lines) {
  const Reach reach = Locality(node.machine, node.devices).reach(plan.devices.step.grants);
  if (!reach.known() || reach.package.meets(plan.cpus.step)) return;
  lines.push_back(
      {PINFOLD_INFO, message("job {} has all of its CPUs on another socket than its devices", plan.job_id)});
}

}  // namespace

// The devices are spelt out, so that a search for one finds the jobs that had it.
std::string job_line(const Node& node, const StepPlan& plan) {
  const Grants& grants = plan.devices.job.grants;
  const std::uint64_t mib = plan.memory ? plan.memory->job.hard >> 20U : plan.allocated_mib.job;
  return message("job {}: cores {}, CPUs {}{}, memory {} MiB{}, devices allowed {}, denied {}{}", plan.job_id,
                 plan.cores.job.list(), plan.cpus.job.list(), unless_enforced(plan.fences_cpus), mib,
                 unless_enforced(plan.memory.has_value()), list_devices(node.devices, grants),
                 list_devices(node.devices, grants, false),
                 unless_enforced(plan.fences_devices || node.devices.empty()));
}

std::vector<LogLine> step_lines(const Node& node, const StepPlan& plan) {
  std::vector<LogLine> lines;
  if (node.logs_devices && plan.fences_devices) {
    add_each_device(node, "job", plan.devices.job.grants, lines);
    add_each_device(node, "step", plan.devices.step.grants, lines);
  }
  if (plan.kind == PINFOLD_EXTERN) lines.push_back(step_heading(plan));  // it has no tasks to wait for
  for (std::size_t at = 0; at < node.ids_at_start.size(); ++at) {
    const GresDevice& device = node.devices[at];
    if (device.id == node.ids_at_start[at]) continue;
    lines.push_back(
        {PINFOLD_WARNING,
         message(
             "device file {} has new numbers, {} in place of {}, and is fenced under them: restart slurmd",
             device.path, device.id.text(), node.ids_at_start[at].text())});
  }
  for (const std::string& text : plan.warnings) lines.push_back({PINFOLD_WARNING, text});
  for (const std::string& text : plan.notes) lines.push_back({PINFOLD_WARNING, text});
  return lines;
}

TaskNearness nearness_of_tasks(const Node& node, const StepPlan& plan) {
  TaskNearness nearness(plan.tasks.size());
  if (std::ranges::count(plan.devices.step.grants, true) == 0) return nearness;
  const Locality locality(node.machine, node.devices);
  const Grants* reached = nullptr;
  Reach reach;
  for (std::size_t at = 0; at < plan.tasks.size(); ++at) {
    const TaskPlan& task = plan.tasks[at];
    if (task.meant_devices.empty()) {
      nearness[at] = Nearness::unknown;
    } else if (std::ranges::count(task.meant_devices, true) > 0) {
      if (reached == nullptr || *reached != task.meant_devices) reach = locality.reach(task.meant_devices);
      reached = &task.meant_devices;
      nearness[at] = reach.nearness(task.cpus);
    }
  }
  return nearness;
}

std::vector<LogLine> task_lines(const Node& node, const StepPlan& plan, const TaskNearness& nearness) {
  std::vector<LogLine> lines;
  if (node.logs_devices && plan.fences_devices) {
    for (const TaskPlan& task : plan.tasks) {
      if (!task.cgroup_owner) continue;
      add_each_device(node, formatted("task {}", task.rank), plan.task_fences[task.fence].grants, lines);
    }
  }
  add_ranks(node, plan, nearness, lines);
  if (plan.kind == PINFOLD_TASKS) {
    add_remote_tasks(plan, nearness, lines);
  } else {
    add_remote_script(node, plan, lines);
  }
  return lines;
}

}  // namespace pinfold
