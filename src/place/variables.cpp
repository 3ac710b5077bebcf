#include "place/variables.h"

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "pinfold/options.h"

namespace pinfold {
namespace {

// All that pinfold sets, but for Slurm's own GPU variables.
constexpr std::array kOwnVariables{kTilesVariable,      kUcxVariable,       kVerbsVariable,
                                   kCxiVariable,        kEfaVariable,       kOpxVariable,
                                   kOmpThreadsVariable, kOmpPlacesVariable, kOmpBindVariable};

// Where the user has set `theirs`, pinfold does not set `ours`.
struct Precedence {
  const char* theirs;
  const char* ours;
};

constexpr std::array<Precedence, 11> kPrecedences{{
    {kHipVariable, kRocrVariable},
    {"UCX_CONFIG_DIR", kUcxVariable},
    {"NCCL_PLUGIN_P2P", kUcxVariable},  // NCCL then goes through UCX, and its ranks must see the same NICs
    {"FI_VERBS_IFACE", kVerbsVariable},
    {"MPICH_OFI_NIC_POLICY", kCxiVariable},
    {"MPICH_OFI_NIC_MAPPING", kCxiVariable},
    {"HFI_UNIT", kOpxVariable},
    {"GOMP_CPU_AFFINITY", kOmpPlacesVariable},
    {"GOMP_CPU_AFFINITY", kOmpBindVariable},
    {"KMP_AFFINITY", kOmpPlacesVariable},
    {"KMP_AFFINITY", kOmpBindVariable},
}};

}  // namespace

const Variable* find_variable(std::span<const Variable> variables, std::string_view name) {
  const auto found = std::ranges::find(variables, name, &Variable::name);
  return found == variables.end() ? nullptr : &*found;
}

std::vector<Variable> gpu_variables_in(const LookUpVariable& look_up) {
  std::vector<Variable> variables;
  for (const char* name : kGpuVariables) {
    if (const char* value = look_up(name)) variables.push_back({name, value});
  }
  return variables;
}

// A user can change PINFOLD_SET_VARIABLE, so only variables that pinfold ever sets are taken from it.
std::vector<Variable> inherited_variables(const LookUpVariable& look_up) {
  const char* record = look_up(PINFOLD_SET_VARIABLE);
  if (record == nullptr) return {};
  const std::vector<std::string_view> entries = split(record, ";");
  std::vector<Variable> inherited;
  for (const char* name : kOwnVariables) {
    const char* value = look_up(name);
    if (value != nullptr && std::ranges::count(entries, formatted("{}={}", name, value)) > 0)
      inherited.push_back({name, value});
  }
  return inherited;
}

std::vector<Variable> users_variables(const LookUpVariable& look_up) {
  const std::vector<Variable> inherited = inherited_variables(look_up);
  std::vector<Variable> users;
  const auto add_if_set = [&](const char* name) {
    const char* value = look_up(name);
    if (value != nullptr && find_variable(inherited, name) == nullptr) users.push_back({name, value});
  };
  std::ranges::for_each(kOwnVariables, add_if_set);
  for (const Precedence& precedence : kPrecedences) add_if_set(precedence.theirs);
  add_if_set(kUcxTransportsVariable);
  return users;
}

bool user_has_chosen(std::span<const Variable> users, std::string_view name) {
  return find_variable(users, name) != nullptr ||
         std::ranges::any_of(kPrecedences, [&](const Precedence& precedence) {
           return precedence.ours == name && find_variable(users, precedence.theirs) != nullptr;
         });
}

Variable record_of(std::span<const Variable> variables) {
  Variable record{PINFOLD_SET_VARIABLE, ""};
  for (const Variable& variable : variables) {
    if (std::ranges::count(kOwnVariables, variable.name) > 0)
      record.value += variable.name + "=" + variable.value + ";";
  }
  return record;
}

std::string first_numbers(std::size_t count) {
  std::vector<std::size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return join(numbers, ",");
}

}  // namespace pinfold
