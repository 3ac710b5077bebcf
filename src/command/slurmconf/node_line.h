// What a NodeName line of slurm.conf says, with Slurm's defaults and corrections.
#pragma once

#include "command/slurmconf/keys.h"
#include "model/node_config.h"

namespace pinfold {

// One item of Gres=, such as gpu:a100:4.
struct DeclaredGres {
  std::string name;
  std::string type;  // may be empty
  std::uint64_t count = 0;

  std::string name_and_type() const { return type.empty() ? name : name + ":" + type; }
  std::string text() const { return formatted("{}:{}", name_and_type(), count); }
};

// "4" or "2G". Nothing for any other text.
std::optional<std::uint64_t> read_gres_count(std::string_view text);

// Ranges with a step, such as 0-63:2, are limited, because each takes time in proportion to its length.
template <typename Id>
IdSet<Id> parse_ids(const std::string& list) {
  constexpr long kMostSteps = 64;
  if (std::ranges::count(list, ':') > kMostSteps)
    throw Error("the list has more than the limit of {} ranges with a step", kMostSteps);
  return IdSet<Id>::parse(list);
}

struct NodeLine {
  Line line;
  Keys defaults;  // of the NodeName=DEFAULT lines before it

  // The line that sets a key for these nodes: their own, or a NodeName=DEFAULT line.
  const Line& source(std::string_view key) const { return line.find(key) ? line : defaults.line(key); }
  std::optional<std::string> find(std::string_view key) const { return source(key).find(key); }
  std::optional<std::uint64_t> number(std::string_view key) const;
  bool is_in_cloud() const { return same_ignoring_case(find("State").value_or(""), "CLOUD"); }

  // These throw Error, with the file and the line.
  std::optional<unsigned> written_cpus() const;
  Geometry geometry() const;
  Reservation written_reservation() const;
  // The written reservation, corrected as Slurm corrects one that does not fit the node.
  Reservation reservation() const;
  std::vector<DeclaredGres> gres() const;
};

}  // namespace pinfold
