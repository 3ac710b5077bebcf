#include "follow/process_tree.h"

#include <unistd.h>

#include <algorithm>

#include "follow/self_binding.h"
#include "place/gpu_shares.h"
#include "report/binding.h"
#include "system/affinity.h"
#include "system/environment.h"
#include "system/process_files.h"

namespace pinfold {
namespace {

// An exec brings new variables, and nothing announces it. The older a process is, the less often it is read.
std::uint64_t rounds_until_review(std::uint64_t age) { return std::clamp<std::uint64_t>(age / 4, 1, 128); }

std::vector<std::string_view> arguments_in(const std::string& command) { return split(command, {"\0", 1}); }

// Lightning starts the same script again, with the interpreter and the script by their full paths.
bool is_same_script(const std::string& parent, const std::string& child) {
  const std::vector<std::string_view> first = arguments_in(parent);
  const std::vector<std::string_view> again = arguments_in(child);
  if (again.size() < 2 || first.size() < again.size()) return false;
  const auto file_name = [](std::string_view path) { return path.substr(path.rfind('/') + 1); };
  const std::size_t count = again.size() - 1;
  return std::ranges::equal(std::span(first).last(count), std::span(again).last(count), {}, file_name,
                            file_name);
}

// Leaves alone a process, or a single thread, that has a mask of its own. A thread that starts during one
// pass may inherit the old mask, so there is another.
void bind_threads(pid_t pid, const CpuSet& cpus, std::span<const CpuSet> default_masks) {
  const auto is_default = [&](const CpuSet& mask) { return std::ranges::count(default_masks, mask) > 0; };
  if (!is_default(affinity_of(pid))) return;
  constexpr unsigned kMostPasses = 8;
  bool has_bound_one = true;
  for (unsigned pass = 0; has_bound_one && pass < kMostPasses; ++pass) {
    has_bound_one = false;
    for (const std::string& directory : thread_directories(pid)) {
      const pid_t thread = to_number<pid_t>(directory.substr(directory.find('/') + 1)).value_or(pid);
      const CpuSet mask = affinity_of(thread);
      if (mask != cpus && is_default(mask) && try_to_bind(thread, cpus)) has_bound_one = true;
    }
  }
}

void add_once(std::vector<CpuSet>& masks, const CpuSet& mask) {
  if (std::ranges::count(masks, mask) == 0) masks.push_back(mask);
}

}  // namespace

ProcessTree::ProcessTree(const FollowedTask& task, pid_t root)
    : task_(task), root_(root), new_processes_(root) {
  origin_.view.gpus = gpus_in_runtime_order(task.node.devices, task.gpus);
  origin_.default_masks = {to_cpus(own_affinity())};
  members_.emplace(root, origin_);
}

void ProcessTree::update() {
  ++round_;
  for (const pid_t pid : new_processes_.find()) adopt(pid);
  std::vector<pid_t> due;
  for (const auto& [pid, member] : members_) {
    if (member.next_round <= round_) due.push_back(pid);
  }
  for (const pid_t pid : due) review(pid);
}

void ProcessTree::adopt(pid_t pid) {
  const auto stat = members_.contains(pid) ? std::nullopt : read_stat(pid, ".");
  if (!stat || stat->exiting) return;
  if (members_.contains(stat->parent)) review(stat->parent);
  const auto parent = members_.find(stat->parent);
  if (parent == members_.end()) return;
  Member member = parent->second;
  member.parent = stat->parent;
  member.start_ticks = stat->start_ticks;
  member.first_round = round_;
  member.command.clear();
  members_.emplace(pid, std::move(member));
  review(pid);
}

void ProcessTree::review(pid_t pid) {
  Member& member = members_.at(pid);
  if (pid != root_) {
    const auto stat = read_stat(pid, ".");
    if (!stat || stat->start_ticks != member.start_ticks) {
      members_.erase(pid);
      return;
    }
  }
  member.next_round = round_ + rounds_until_review(round_ - member.first_round);

  // Lightning's first rank is bound only after it has loaded OpenMP. LLVM's OpenMP gives each new thread and
  // each fork the mask from that time, so they are bound again in each review.
  const std::optional<Worker>& worker = member.view.worker;
  const bool was_bound_late = worker && worker->launcher == LauncherKind::lightning && worker->rank == 0;
  if (was_bound_late && member.seat && !member.may_bind_itself)
    bind_threads(pid, member.seat->cpus, member.default_masks);

  // Both are empty in the middle of an exec, and the variables of a setuid program cannot be read.
  const std::string environment = read_process_file(pid, "environ").value_or("");
  std::string command = read_process_file(pid, "cmdline").value_or("");
  const std::size_t hash = std::hash<std::string>()(environment);
  if (command.empty() || (hash == member.environment_hash && command == member.command)) return;
  member.environment_hash = hash;
  member.command = std::move(command);
  member.may_bind_itself = may_bind_itself(pid, arguments_in(member.command));
  if (!environment.empty()) read_view(member, environment);
  seat_lightnings_first_rank(member);
  place(pid);
}

void ProcessTree::read_view(Member& member, const std::string& environment) {
  const ProcessView& parent = parent_of(member).view;
  try {
    member.view = view_of(task_.node.devices, task_.open, environment_in(environment).look_up(), parent);
  } catch (const Error&) {
    member.view = {};
  }
  if (member.view.worker == task_.worker) member.view.worker.reset();
  // A child with no rank and the same GPUs counts as its parent. A data loader of Lightning's first rank is
  // one.
  if (!member.view.worker && member.view.gpus == parent.gpus) member.view = parent;
}

void ProcessTree::seat_lightnings_first_rank(const Member& later_rank) {
  const std::optional<Worker>& worker = later_rank.view.worker;
  const auto parent = members_.find(later_rank.parent);
  if (!worker || worker->launcher != LauncherKind::lightning || parent == members_.end()) return;
  Member& first = parent->second;
  if (first.view.worker || !is_same_script(first.command, later_rank.command)) return;
  first.view.worker = {LauncherKind::lightning, 0, worker->count};
  first.view.launchers_gpus = first.view.gpus.size();
  place(parent->first);
}

// Binds a process to its seat, or to its parent's if it has none, and then its children if the seat has
// changed.
void ProcessTree::place(pid_t pid) {
  Member& member = members_.at(pid);
  const Member& parent = parent_of(member);
  std::optional<Seat> seat = only_follows(member.view, parent.view) ? std::nullopt : seat_for(member.view);
  if (!seat) seat = parent.seat;
  if (!seat) return;

  if (seat == parent.shown_seat) member.shown_seat = seat;
  for (const CpuSet& mask : parent.default_masks) add_once(member.default_masks, mask);
  add_once(member.default_masks, seat->cpus);
  const bool has_moved = std::exchange(member.seat, seat) != seat;
  if (!member.may_bind_itself) {
    bind_threads(pid, seat->cpus, member.default_masks);
    show(pid, member);
  }
  if (!has_moved) return;
  for (const auto& [child, each] : members_) {
    if (each.parent == pid && each.start_ticks >= member.start_ticks) place(child);
  }
}

std::optional<ProcessTree::Seat> ProcessTree::seat_for(const ProcessView& view) const {
  const auto team = team_of(task_.node.devices, task_.gpus, view);
  if (!team || view.gpus.empty()) return std::nullopt;
  const std::vector<CpuSet> masks = cpus_of_team(task_.node, task_.cpus, task_.gpus, *team);
  Seat seat{std::nullopt, masks.at(team->own), team->gpus.at(team->own)};
  if (view.worker) seat.rank = view.worker->rank;
  return seat;
}

void ProcessTree::show(pid_t pid, Member& member) const {
  if (!task_.line_prefix || std::exchange(member.shown_seat, member.seat) == member.seat) return;
  const Seat& seat = *member.seat;
  const CpuSet cpus = affinity_of(pid);
  if (cpus.empty()) return;
  const std::string who = seat.rank ? formatted("worker {}", *seat.rank) : formatted("process {}", pid);
  std::string line = *task_.line_prefix + worker_line(task_.node, who, cpus, seat.gpus);
  if (cpus != seat.cpus) line += "; " + message("it was bound already, and is left alone");
  line = printable(line) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

const ProcessTree::Member& ProcessTree::parent_of(const Member& member) const {
  const auto parent = members_.find(member.parent);
  return parent == members_.end() ? origin_ : parent->second;
}

}  // namespace pinfold
