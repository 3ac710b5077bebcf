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

// False for a release that is newer than these tables, and so may have terms that they lack.
bool vocabulary_covers(unsigned release);

// Finds a term of any release, or returns null. Case matters only in the names of plugins.
const Term* find_term(Vocabulary vocabulary, std::string_view written);
bool is_known(Vocabulary vocabulary, std::string_view written, unsigned release);

// Whether the two differ by at most two typos, or by one if `meant` is short.
bool resembles(std::string_view written, std::string_view meant);
// Whether the two differ by two typos, as MaxRAMSpace and MinRAMSpace do. The admin may then have meant
// something else. Swapped letters do not count.
bool may_mean_another(std::string_view written, std::string_view meant);
// The term of this release that was most likely meant.
std::optional<std::string> nearest_term(Vocabulary vocabulary, std::string_view written, unsigned release);

// Throws Error for a known key whose value is not of its type.
void check_value_types(Vocabulary vocabulary, const Line& line, unsigned release);

}  // namespace pinfold
