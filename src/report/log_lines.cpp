#include "report/log_lines.h"

#include "report/advice.h"

namespace pinfold {
namespace {

// Slurm cuts a line for syslog at 500 bytes. A line of ranks stays well below that.
constexpr std::size_t kLongestLogLine = 400;
constexpr std::size_t kLongestCpuLists = 200;

const char* unless_enforced(bool enforced) { return enforced ? "" : " (not enforced)"; }

// The CPUs of consecutive ranks, in the shortest form that still tells which rank has which.
class CpusOfRanks {
 public:
  explicit CpusOfRanks(const CpuSet& first)
      : first_(first), first_list_(first.list()), all_(first), lists_(first_list_) {}

  // False where the text would grow too long.
  bool add(const CpuSet& cpus) {
    const bool is_as_first = cpus == first_;
    const bool stays_same = same_ && is_as_first;
    const bool stays_in_order =
        in_order_ && !cpus.empty() && cpus.size() == first_.size() && number(*cpus.begin()) >= all_.extent();
    if (!stays_same && !stays_in_order && lists_.size() > kLongestCpuLists) return false;
    same_ = stays_same;
    in_order_ = stays_in_order;
    all_ |= cpus;
    if (lists_.size() <= kLongestCpuLists)
      lists_.append(" / ").append(is_as_first ? first_list_ : cpus.list());
    return true;
  }

  std::string text() const {
    if (first_.empty()) return "that task/affinity chose";
    if (same_) return first_list_;
    return in_order_ ? formatted("{}, {} each in order,", all_.list(), first_.size()) : lists_;
  }

 private:
  const CpuSet& first_;
  std::string first_list_;
  CpuSet all_;
  std::string lists_;  // each rank's; incomplete once it is too long
  bool same_ = true;
  bool in_order_ = true;
};

// "/dev/nvidia1 (cache)", or for a task's share by rank "/dev/nvidia1 of /dev/nvidia[0-3] (cache)".
std::string devices_and_nearness(const Node& node, const TaskPlacement& task,
                                 const std::optional<Proximity>& proximity) {
  if (!proximity) return "no devices";
  if (task.own_devices.empty()) return "unknown devices";
  std::string text = list_device_ranges(node.devices, task.target_devices);
  if (task.target_devices != task.own_devices)
    text += " of " + list_device_ranges(node.devices, task.own_devices);
  return formatted("{} ({})", text, proximity->plain_text());
}

// A part for each run of tasks that have the same devices and nearness.
std::vector<std::string> describe_ranks(const Node& node, std::span<const unsigned> ranks,
                                        std::span<const TaskPlacement> tasks,
                                        const Proximities& proximities) {
  std::vector<std::string> parts;
  for (std::size_t first = 0, next = 0; first < tasks.size(); first = next) {
    const TaskPlacement& model = tasks[first];
    IdSet<unsigned> run;
    run.add(ranks[first]);
    CpusOfRanks cpus(model.cpus);
    for (next = first + 1; next < tasks.size(); ++next) {
      const TaskPlacement& task = tasks[next];
      const bool has_same_devices =
          task.own_devices == model.own_devices && task.target_devices == model.target_devices;
      const bool is_alike = has_same_devices && proximities[next] == proximities[first];
      if (!is_alike || ranks[next] <= ranks[next - 1] || !cpus.add(task.cpus)) break;
      run.add(ranks[next]);
    }
    parts.push_back(formatted("{} {} on CPUs {} with {}", next - first == 1 ? "rank" : "ranks", run.list(),
                              cpus.text(), devices_and_nearness(node, model, proximities[first])));
  }
  return parts;
}

std::string step_heading(const Fence& fence, const StepName& name, const Placement& placement) {
  const std::uint64_t mib = fence.memory ? fence.memory->step.hard >> 20U : fence.allocation.step_memory_mib;
  // task/affinity has logged its own masks, which are then no longer true.
  const bool moved = placement.moves_tasks() || fence.masks != fence.allocation.masks;
  return message("job {} step {}: user {}, CPUs {}, memory {} MiB{}", name.job_id, name.step_id, name.user,
                 fence.cpus.step.list(), mib, moved ? ", tasks moved" : "");
}

}  // namespace

// The devices are spelt out, so that a search for one finds the jobs that had it.
std::string job_line(const Node& node, const StepName& name, const Fence& fence) {
  const Grants& grants = fence.devices.job.grants;
  const std::uint64_t mib = fence.memory ? fence.memory->job.hard >> 20U : fence.allocation.job_memory_mib;
  std::string cores = fence.allocation.job_cores.list();
  const CoreSet& abstract = fence.allocation.abstract_job_cores;
  if (!abstract.empty()) cores += " in place of " + abstract.list();
  return message("job {}: cores {}, CPUs {}{}, memory {} MiB{}, devices allowed {}, denied {}{}", name.job_id,
                 cores, fence.cpus.job.list(), unless_enforced(fence.fences_cpus), mib,
                 unless_enforced(fence.memory.has_value()), list_devices(node.devices, grants),
                 list_devices(node.devices, grants, false),
                 unless_enforced(fence.fences_devices || node.devices.empty()));
}

std::vector<std::string> device_lines(const Node& node, const std::string& who, const Grants& grants) {
  std::vector<std::string> lines;
  for (const GresDevice& device : node.devices) {
    const char* access = granted_by_any_name(node.devices, grants, device.id) ? "allowed" : "denied";
    lines.push_back(message("{} is {} device {} ({})", who, access, device.path, device.id.text()));
  }
  return lines;
}

std::vector<std::string> step_lines(const FencedStep& step, const StepName& name, const Placement& placement,
                                    const Proximities& proximities) {
  std::vector<std::string> lines{step_heading(step.fence, name, placement)};
  if (step.allocation().kind == PINFOLD_EXTERN) return lines;
  for (const std::string& part : describe_ranks(step.node, name.ranks, placement.tasks, proximities)) {
    if (lines.back().size() + part.size() < kLongestLogLine) {
      lines.back() += "; " + part;
    } else {
      lines.push_back(formatted("job {} step {}: {}", name.job_id, name.step_id, part));
    }
  }
  for (const std::string& skipped : placement.skipped)
    lines.push_back(formatted("job {} step {}: {}", name.job_id, name.step_id, skipped));

  IdSet<unsigned> far_ranks;
  std::size_t example = 0;
  for (std::size_t at = 0; at < proximities.size(); ++at) {
    if (!proximities[at] || !proximities[at]->far()) continue;
    far_ranks.add(name.ranks[at]);
    example = at;
  }
  if (far_ranks.empty()) return lines;
  lines.push_back(message("job {} step {}: far from their GPUs: ranks {}; {}", name.job_id, name.step_id,
                          far_ranks.list(), advise_task(step, placement.reason, placement.tasks[example])));
  return lines;
}

}  // namespace pinfold
