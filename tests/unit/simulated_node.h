// A node's cgroups and spool as choose-cores sees them, and processes that can stop or die between any two of
// their calls to those.
#pragma once

#include <any>

#include "coremap/keeper.h"
#include "spool/core_file.h"
#include "support.h"

namespace pinfold {

inline constexpr unsigned kSimulatedCores = 6;

struct SimulatedStep {
  unsigned group;  // the job's cgroup
  std::optional<CoreClaim> record{};
  std::optional<CorePairs> pairs{};  // once it has passed
  bool has_stepd = true;
  bool has_tasks = false;

  bool lives() const { return has_stepd || has_tasks; }
};

struct SimulatedNode {
  std::vector<SimulatedStep> steps;
  std::string ledger;
  bool mark = false;
  bool draft = false;
  const void* lock_holder = nullptr;
  std::chrono::seconds now{1000};
};

// A slurmd's hook or a slurmstepd. It runs from its start each time: calls that it has made before get their
// old answers, and after a few new ones it is interrupted.
class SimulatedProcess final : public CoreStore {
 public:
  struct Interrupted {};

  SimulatedProcess(SimulatedNode& node, std::optional<std::size_t> own_step,
                   std::function<void(CoreStore&)> program)
      : step(own_step), node_(node), program_(std::move(program)) {}
  SimulatedProcess(const SimulatedProcess&) = delete;
  SimulatedProcess& operator=(const SimulatedProcess&) = delete;
  ~SimulatedProcess() override { unlock(); }

  // True once it has ended.
  bool run(unsigned calls, bool waits_for_lock) try {
    next_ = 0;
    allowed_ = answers_.size() + calls;
    waits_for_lock_ = waits_for_lock;
    program_(*this);
    return true;
  } catch (const Interrupted&) {
    return false;
  }

  void record(const CoreClaim& claim) override {
    act([&] { node_.steps[*step].record = claim; });
  }
  void remove_mark() override {
    act([&] { node_.draft = false; });
    act([&] { node_.mark = false; });
  }
  bool has_mark() override {
    return ask([&] { return node_.mark; });
  }
  void draft_mark() override {
    act([&] { node_.draft = true; });
  }
  void place_mark() override {
    act([&] { node_.mark = std::exchange(node_.draft, false) || node_.mark; });
  }
  std::optional<CoreLedger> load() override {
    return ask([&] { return parse_ledger(node_.ledger); });
  }
  void save(const CoreLedger& ledger) override {
    act([&] { node_.ledger = ledger_text(ledger); });
  }
  std::chrono::seconds now() override {
    return ask([&] { return node_.now; });
  }
  void pause() override {
    act([&] { allowed_ = 0; });
  }

  void locked(const std::function<void(bool)>& work) override {
    work(ask([&] {
      if (node_.lock_holder != nullptr && waits_for_lock_) throw Interrupted();
      if (node_.lock_holder == nullptr) node_.lock_holder = this;
      return node_.lock_holder == this;
    }));
    act([&] { unlock(); });
  }

  // As on a real node, the jobs are listed, then each one's steps, and then each of those is read.
  CoreCensus census(bool siblings_only) override {
    CoreCensus census;
    for (const unsigned group : ask([&] { return groups(siblings_only); })) {
      const std::size_t before = census.holders.size();
      for (std::vector<std::size_t> seen; census.holders.size() == before;) {
        const auto steps = ask([&] { return steps_in(group); });
        if (steps == seen) break;
        for (const std::size_t at : seen = steps) {
          if (const auto holder = ask([&] { return holder_at(at); })) census.holders.push_back(*holder);
        }
      }
    }
    return census;
  }

  const std::optional<std::size_t> step;
  unsigned stopped_until = 0;

 private:
  template <typename Call>
  std::invoke_result_t<Call> ask(const Call& call) {
    if (next_ == answers_.size()) {
      if (answers_.size() >= allowed_) throw Interrupted();
      answers_.emplace_back(call());
    }
    return std::any_cast<std::invoke_result_t<Call>>(answers_[next_++]);
  }
  void act(const std::function<void()>& call) {
    ask([&] { return call(), true; });
  }
  void unlock() {
    if (node_.lock_holder == this) node_.lock_holder = nullptr;
  }

  std::set<unsigned> groups(bool own_only) const {
    if (own_only) return {node_.steps[*step].group};
    std::set<unsigned> all;
    for (const SimulatedStep& each : node_.steps) {
      if (each.lives()) all.insert(each.group);
    }
    return all;
  }
  std::vector<std::size_t> steps_in(unsigned group) const {
    std::vector<std::size_t> steps;
    for (std::size_t at = 0; at < node_.steps.size(); ++at) {
      if (at != step && node_.steps[at].group == group && node_.steps[at].lives()) steps.push_back(at);
    }
    return steps;
  }
  std::optional<CoreHolder> holder_at(std::size_t at) const {
    const SimulatedStep& other = node_.steps[at];
    if (!other.lives() || !other.record || other.record->pairs.empty()) return std::nullopt;
    return CoreHolder{*other.record, other.has_tasks, step && other.group == node_.steps[*step].group};
  }

  SimulatedNode& node_;
  std::function<void(CoreStore&)> program_;
  std::vector<std::any> answers_;
  std::size_t next_ = 0;
  std::size_t allowed_ = 0;
  bool waits_for_lock_ = true;
};

}  // namespace pinfold
