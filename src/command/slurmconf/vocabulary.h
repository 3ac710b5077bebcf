// The keys and values that each release of Slurm takes, in those parts of its config that concern pinfold.
#pragma once

#include <climits>

#include "command/slurmconf/line.h"

namespace pinfold {

enum class Vocabulary {
  slurm_keys,  // only those of tasks, selection and GRES
  node_keys,
  cgroup_keys,
  gres_keys,
  task_plugins,
  select_plugins,
  proctrack_plugins,
  cgroup_plugins,
  task_parameters,
  select_parameters,
  autodetect_values,
  node_states,
};

struct Term {
  enum class Type { text, boolean, whole16, whole32, whole64, real };

  std::string_view spelling;
  Type type = Type::text;  // of a key's value
  unsigned since = 0;
  unsigned until = UINT_MAX;  // the first release without it

  bool is_in(unsigned release) const { return release >= since && release < until; }
};

// A later release may have terms that are not here.
bool vocabulary_covers(unsigned release);

// Of any release. Null where there is none. Only the names of plugins must have the right case.
const Term* find_term(Vocabulary vocabulary, std::string_view written);
bool is_known(Vocabulary vocabulary, std::string_view written, unsigned release);

// Whether a slip of the finger or two would make the one of the other.
bool resembles(std::string_view written, std::string_view meant);
// Whether it takes two slips, which can also turn MaxRAMSpace into MinRAMSpace. A swap of letters is one.
bool may_mean_another(std::string_view written, std::string_view meant);
// The term of this release that was most likely meant.
std::optional<std::string> nearest_term(Vocabulary vocabulary, std::string_view written, unsigned release);

// Throws Error for a known key whose value is not of its type.
void check_value_types(Vocabulary vocabulary, const Line& line, unsigned release);

}  // namespace pinfold
