// Every code of `check` and `audit`, with what `pinfold explain` says of it.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace pinfold {

// clang-format off
enum class Code {
  // Slurm does not start.
  unknown_key, bad_value, unknown_plugin, settings_conflict, gres_rejected, plugin_not_installed,
  plugin_for_other_slurm, swap_unaccounted,
  // The node is invalid, or jobs fail on it.
  wrong_geometry, smt_off, cpus_offline, cpus_withheld, memory_too_high, tmpdisk_too_high, memory_unset,
  bad_reservation, stale_geometry, stale_reservation, controller_missing, gres_count, bad_links,
  gres_unallocated, gpu_missing, cores_out_of_range, cores_split_socket, sockets_redrawn,
  autodetect_splits_socket,
  // Jobs are not fenced.
  task_plugin_missing, cores_unfenced, memory_unfenced, devices_unfenced, memory_unscheduled,
  grestypes_missing, gpu_unlisted, file_no_device, file_no_gpu, file_remade,
  // Jobs are slow, or get less than they could.
  wrong_cores, slurm_without_hwloc, cores_unset, cores_unlikely, sockets_hidden, sockets_too_wide,
  enforce_binding_off, swap_unfenced, line_far_smaller, reservation_in_kernel_numbers, gpus_partitioned,
  memory_no_margin, plugstack_ignored, choose_cores_off, choose_cores_limited, gpu_cores_unreserved, stale_cores,
  early_roll_back,
  // Of running jobs, by `pinfold audit`.
  cpus_wider, memory_wider, devices_wider, shared_cores, remote_task, leftover_processes, leftover_cgroup,
  crowded_cpus, remote_memory, outside_process, overlapping_jobs, memory_at_limit,
};
// clang-format on

struct Explanation {
  const char* name;  // stable, for scripts
  const char* cause;
  const char* effect;
  const char* remedy;
  bool is_node_fault = false;  // the health check drains a node for it
};

// In the order of enum Code. tests/cli/check.bats checks that the two agree.
std::span<const Explanation> catalog();
const Explanation& explanation_of(Code code);
inline std::string code_name(Code code) { return explanation_of(code).name; }
// Throws Error for a name that no code has.
Code code_named(std::string_view name);

}  // namespace pinfold
