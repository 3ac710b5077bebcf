#include "command/slurmconf/vocabulary.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "command/slurmconf/keys.h"
#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

using Type = Term::Type;

constexpr unsigned k2302 = release_number(23, 2);
constexpr unsigned k2311 = release_number(23, 11);
constexpr unsigned k2405 = release_number(24, 5);
constexpr unsigned k2411 = release_number(24, 11);
constexpr unsigned k2505 = release_number(25, 5);
constexpr unsigned k2511 = release_number(25, 11);
constexpr unsigned k2605 = release_number(26, 5);
constexpr unsigned kFirstUnread = release_number(26, 6);

// clang-format off
const std::vector<Term>& terms_of(Vocabulary vocabulary) {
  static const std::map<Vocabulary, std::vector<Term>> tables{
      {Vocabulary::slurm_keys, {
          {"GresTypes"}, {"ProctrackType"}, {"SelectType"}, {"SelectTypeParameters"}, {"SlurmdParameters"},
          {"TaskPlugin"}, {"TaskPluginParam"},
          {"HashPlugin"}}},  // listed so that it is not reported as a misspelt TaskPlugin
      {Vocabulary::node_keys, {
          {"NodeName"}, {"BcastAddr"}, {"CpuBind"}, {"CpuSpecList"}, {"Feature"}, {"Features"}, {"Gres"},
          {"NodeAddr"}, {"NodeHostname"}, {"Port"}, {"Reason"}, {"State"}, {"TRESWeights"},
          {"Boards", Type::whole16}, {"CPUs", Type::whole16}, {"CoreSpecCount", Type::whole16},
          {"CoresPerSocket", Type::whole16}, {"Procs", Type::whole16}, {"Sockets", Type::whole16},
          {"SocketsPerBoard", Type::whole16}, {"ThreadsPerCore", Type::whole16},
          {"TmpDisk", Type::whole32}, {"Weight", Type::whole32},
          {"MemSpecLimit", Type::whole64}, {"RealMemory", Type::whole64},
          {"RestrictedCoresPerGPU", Type::whole16, k2405},
          {"Topology", Type::text, k2505},
          {"GresConf", Type::text, k2511}, {"Parameters", Type::text, k2511},
          {"SuspendTime", Type::text, k2605}}},
      {Vocabulary::cgroup_keys, {
          {"AllowedDevicesFile"}, {"CgroupMountpoint"}, {"CgroupPlugin"},
          {"CgroupAutomount", Type::boolean}, {"ConstrainCores", Type::boolean},
          {"ConstrainDevices", Type::boolean}, {"ConstrainRAMSpace", Type::boolean},
          {"ConstrainSwapSpace", Type::boolean}, {"IgnoreSystemd", Type::boolean},
          {"IgnoreSystemdOnFailure", Type::boolean}, {"MemoryLimitEnforcement", Type::boolean},
          {"AllowedRAMSpace", Type::real}, {"AllowedSwapSpace", Type::real}, {"MaxRAMPercent", Type::real},
          {"MaxSwapPercent", Type::real}, {"MemoryLimitThreshold", Type::real},
          {"MemorySwappiness", Type::whole64}, {"MinRAMSpace", Type::whole64},
          {"CgroupReleaseAgentDir", Type::text, 0, release_number(22, 5)},
          {"TaskAffinity", Type::boolean, 0, release_number(21, 8, 2)},
          {"AllowedKmemSpace", Type::real, 0, k2311}, {"ConstrainKmemSpace", Type::boolean, 0, k2311},
          {"MaxKmemPercent", Type::real, 0, k2311}, {"MinKmemSpace", Type::whole64, 0, k2311},
          {"RootOwnedCgroups", Type::boolean, k2302, k2311},
          {"EnableControllers", Type::boolean, release_number(23, 2, 1)},
          {"SignalChildrenProcesses", Type::boolean, k2311},
          {"SystemdTimeout", Type::whole64, k2405},
          {"EnableExtraControllers", Type::text, k2505},
          {"CgroupSlice", Type::text, k2511},
          {"CgroupJobIdPaths", Type::boolean, release_number(26, 5, 2)}}},
      {Vocabulary::gres_keys, {
          {"AutoDetect"}, {"Count"}, {"Cores"}, {"CPUs"}, {"File"}, {"Files"}, {"Flags"}, {"Links"}, {"Link"},
          {"MultipleFiles"}, {"Name"}, {"NodeName"}, {"Type"}}},
      {Vocabulary::task_plugins, {
          {"task/affinity"}, {"task/cgroup"}, {"task/cgroup_pinfold"}, {"task/none"},
          {"task/cray_aries", Type::text, 0, k2405}}},
      {Vocabulary::select_plugins, {
          {"select/cons_tres"}, {"select/linear"},
          {"select/cons_res", Type::text, 0, k2311}, {"select/cray_aries", Type::text, 0, k2405}}},
      {Vocabulary::proctrack_plugins, {
          {"proctrack/cgroup"}, {"proctrack/linuxproc"}, {"proctrack/pgid"},
          {"proctrack/cray_aries", Type::text, 0, k2405}}},
      {Vocabulary::cgroup_plugins, {
          {"autodetect"}, {"cgroup/v2"}, {"cgroup/v1"}, {"disabled", Type::text, k2405}}},
      {Vocabulary::task_parameters, {
          {"None"}, {"Sockets"}, {"Cores"}, {"Threads"}, {"Verbose"}, {"SlurmdOffSpec"},
          {"Autobind=none"}, {"Autobind=sockets"}, {"Autobind=cores"}, {"Autobind=threads"},
          {"OOMKillStep", Type::text, k2411},
          {"SlurmdSpecOverride", Type::text, k2505}}},
      {Vocabulary::select_parameters, {
          {"CR_Core"}, {"CR_Core_Memory"}, {"CR_CPU"}, {"CR_CPU_Memory"}, {"CR_Socket"}, {"CR_Socket_Memory"},
          {"CR_Memory"}, {"CR_ONE_TASK_PER_CORE"}, {"CR_CORE_DEFAULT_DIST_BLOCK"}, {"CR_LLN"},
          {"CR_Pack_Nodes"},
          {"other_cons_res", Type::text, 0, k2405}, {"other_cons_tres", Type::text, 0, k2405},
          {"LL_SHARED_GRES", Type::text, k2311}, {"MULTIPLE_SHARING_GRES_PJ", Type::text, k2311},
          {"ENFORCE_BINDING_GRES", Type::text, release_number(23, 11, 2)},
          {"ONE_TASK_PER_SHARING_GRES", Type::text, release_number(23, 11, 2)},
          {"CR_NO_DIST_TOPO_BLOCK", Type::text, k2605}}},
      {Vocabulary::autodetect_values, {
          {"full", Type::text, k2605}, {"nvml"}, {"rsmi"}, {"oneapi"}, {"nrt", Type::text, k2311},
          {"nvidia", Type::text, k2411}, {"off"}}},
      {Vocabulary::node_states, {
          {"UNKNOWN"}, {"DOWN"}, {"IDLE"}, {"ALLOCATED"}, {"ERROR"}, {"MIXED"}, {"FUTURE"}, {"CLOUD"},
          {"DRAIN"}, {"DRAINED"}, {"DRAINING"}, {"FAIL"}, {"FAILED"}, {"FAILING"},
          {"EXTERNAL", Type::text, k2505}}},
  };
  return tables.at(vocabulary);
}
// clang-format on

bool names_plugins(Vocabulary vocabulary) {
  return vocabulary == Vocabulary::task_plugins || vocabulary == Vocabulary::select_plugins ||
         vocabulary == Vocabulary::proctrack_plugins || vocabulary == Vocabulary::cgroup_plugins;
}

// How many letters must be added, dropped or replaced to turn one text into the other. Case does not matter.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at <= to.size(); ++at) {
      const bool same = same_ignoring_case({&letter, 1}, to.substr(at - 1, 1));
      const std::size_t best = std::min({row[at] + 1, row[at - 1] + 1, diagonal + (same ? 0 : 1)});
      diagonal = std::exchange(row[at], best);
    }
  }
  return row.back();
}

}  // namespace

bool vocabulary_covers(unsigned release) { return release < kFirstUnread; }

const Term* find_term(Vocabulary vocabulary, std::string_view written) {
  for (const Term& term : terms_of(vocabulary)) {
    if (names_plugins(vocabulary) ? term.spelling == written : same_ignoring_case(term.spelling, written))
      return &term;
  }
  return nullptr;
}

bool is_known(Vocabulary vocabulary, std::string_view written, unsigned release) {
  const Term* term = find_term(vocabulary, written);
  return term != nullptr && term->is_in(release);
}

bool resembles(std::string_view written, std::string_view meant) {
  const std::size_t most_typos = meant.size() > 3 ? 2 : 1;
  if (written.size() > meant.size() + most_typos || meant.size() > written.size() + most_typos) return false;
  return edit_distance(written, meant) <= most_typos;
}

bool may_mean_another(std::string_view written, std::string_view meant) {
  return edit_distance(written, meant) == 2 && !std::ranges::is_permutation(lower(written), lower(meant));
}

std::optional<std::string> nearest_term(Vocabulary vocabulary, std::string_view written, unsigned release) {
  std::optional<std::string> nearest;
  for (const Term& term : terms_of(vocabulary)) {
    if (!term.is_in(release) || !resembles(written, term.spelling)) continue;
    if (!nearest || edit_distance(written, term.spelling) < edit_distance(written, *nearest))
      nearest = term.spelling;
  }
  return nearest;
}

void check_value_types(Vocabulary vocabulary, const Line& line, unsigned release) {
  for (const Setting& setting : line.settings) {
    const Term* term = find_term(vocabulary, setting.key);
    if (term == nullptr || !term->is_in(release)) continue;
    if (term->type == Type::boolean) read_boolean(setting);
    if (term->type == Type::whole16) read_whole_number(setting, UINT16_MAX);
    if (term->type == Type::whole32) read_whole_number(setting, UINT32_MAX);
    if (term->type == Type::whole64) read_whole_number(setting);
    if (term->type == Type::real) read_real_number(setting);
  }
}

}  // namespace pinfold
