#include "command/check/node_faults.h"

#include <sys/vfs.h>

#include "command/check/context.h"
#include "command/jobs/leftovers.h"
#include "command/slurmconf/essence.h"
#include "command/slurmctld/slurmctld.h"
#include "spool/notes.h"

namespace pinfold {
namespace {

constexpr const char* kPassedTopic = "passed";
constexpr const char* kHeldTopic = "held";
constexpr const char* kAnyConfig = "any config";
// Each drain reason ends with this, so that --resume undoes only pinfold's own drains.
constexpr std::string_view kSignature = " (pinfold node-health)";

// Changes with anything in the config, or in pinfold's rules, that could make a healthy node fail a check.
std::string config_fingerprint(const ConfiguredNode& configured, const Waivers& waivers) {
  std::string text = formatted("{} {}", PINFOLD_VERSION, configured.config.release.version);
  for (const auto& [file, hash] : config_hashes(configured)) text += " " + hash;
  for (const Code code : waivers.codes_in_file(configured.node)) text += " " + code_name(code);
  return text;
}

// A dataset of ZFS shrinks as others in its pool fill up, and any user can mount with FUSE.
bool users_can_shrink(const std::string& path) {
  constexpr long kZfs = 0x2fc12fc1;
  constexpr long kFuse = 0x65735546;
  struct statfs status {};
  return statfs(path.c_str(), &status) == 0 && (status.f_type == kZfs || status.f_type == kFuse);
}

// Leftover processes drain the node only where no user can cause them. On cgroup v1 a job's owner can make
// and rename cgroups, and a task epilog can outlive its step. An ssh session can join the extern step just as
// it ends. Any other leftover means that a slurmstepd was killed.
void add_leftovers(const TargetNode& target, CheckResult& result) {
  for (const Leftover& leftover : find_leftovers(target.configured.value())) {
    result.undecided.insert(Code::leftover_processes);
    if (target.facts.cgroup_version != 2U || leftover.step == "extern") continue;
    result.findings.push_back(
        found_at({Code::leftover_processes, leftover_text(leftover), message("end those processes")},
                 target.configured->node_line.line));
  }
}

class HealthJudge {
 public:
  HealthJudge(const TargetNode& target, const Waivers& waivers) : target_(target), waivers_(waivers) {}

  NodeHealth run(const CheckResult& result) {
    for (const Finding& finding : result.findings) {
      if (explanation_of(finding.code).is_node_fault) weigh(finding);
    }
    for (const Code code : result.undecided) {
      if (!waived_.contains(code))
        not_passed_.emplace(code, message("{}: this fault cannot be ruled out now", code_name(code)));
    }
    keep_earlier_faults();
    try {
      write_to_spool();
    } catch (const Error&) {
      if (!health_.fault) throw;  // a full disk must not hide a fault
    }
    return health_;
  }

 private:
  void weigh(const Finding& finding) {
    const std::string name = code_name(finding.code);
    const std::string reason = formatted("{}: {}", name, printable(finding.text));
    not_passed_.emplace(finding.code, reason);
    if (finding.severity != Severity::error) return;
    if (finding.code == Code::tmpdisk_too_high && users_can_shrink(configured_.tmp_directory())) {
      health_.not_drained.insert(
          message("not drained for {}: users can change the size of that file system", name));
    } else if (passed_.contains(name) || held_before_.contains(name) ||
               finding.code == Code::leftover_processes) {
      held_[name] = "held";
      if (!std::exchange(health_.is_confirmed, true)) health_.fault = reason;
    } else {
      health_.not_drained.insert(
          message("not drained for {}: no earlier run passed this check under the present config, so the "
                  "cause may be in a file that all nodes share",
                  name));
    }
  }

  // A fault that has drained the node stays until its check passes. An upgrade or a lost spool loses the
  // notes of such faults, so this also reads the drain reason from slurmctld.
  void keep_earlier_faults() {
    std::string drained_for;
    if (!health_.fault && !not_passed_.empty())
      drained_for = ask_drain_reason(target_.slurm_conf, configured_.node).value_or("");
    for (const auto& [code, reason] : not_passed_) {
      const std::string name = code_name(code);
      if (held_before_.contains(name)) held_[name] = "held";
      const bool holds = held_.contains(name) || drained_for.find(name + ": ") != std::string::npos;
      if (holds && !health_.fault) health_.fault = reason;
    }
  }

  void write_to_spool() const {
    if (held_ != held_before_) write_notes(configured_.spool(), kHeldTopic, kAnyConfig, held_);
    Notes passed = passed_;
    for (const Explanation& entry : catalog()) {
      const Code code = code_named(entry.name);
      if (entry.is_node_fault && !not_passed_.contains(code) && !waived_.contains(code))
        passed[entry.name] = "passed";
    }
    if (passed != passed_) write_notes(configured_.spool(), kPassedTopic, fingerprint_, passed);
  }

  const TargetNode& target_;
  const Waivers& waivers_;
  const ConfiguredNode& configured_ = target_.configured.value();
  const Codes waived_ = waivers_.codes_for(configured_.node);
  const std::string fingerprint_ = config_fingerprint(configured_, waivers_);
  const Notes passed_ = read_notes(configured_.spool(), kPassedTopic, fingerprint_);
  const Notes held_before_ = read_notes(configured_.spool(), kHeldTopic, kAnyConfig);
  Notes held_;
  std::map<Code, std::string> not_passed_;  // each with the reason to give for it
  NodeHealth health_;
};

}  // namespace

NodeHealth judge_health(const TargetNode& target, CheckResult& result, const Waivers& waivers) {
  add_leftovers(target, result);
  waive(result, waivers.codes_for(result.node));
  return HealthJudge(target, waivers).run(result);
}

void drain_or_resume(const TargetNode& target, NodeHealth& health, bool may_resume) {
  const std::string& node = target.configured.value().node;
  if (health.is_confirmed)
    health.drained = drain(target.slurm_conf, node, formatted("{}{}", *health.fault, kSignature));
  if (health.fault || !may_resume) return;
  health.resumed = ask_drain_reason(target.slurm_conf, node).value_or("").ends_with(kSignature);
  if (health.resumed) undrain(target.slurm_conf, node);
}

}  // namespace pinfold
