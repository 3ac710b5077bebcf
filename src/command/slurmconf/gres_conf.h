// One node's lines of gres.conf, and which of them Slurm uses.
#pragma once

#include "command/slurmconf/node_line.h"

namespace pinfold {

// A line that has a Name=.
struct GresLine {
  Line line;
  std::string name;
  std::vector<std::string> files;
  CoreSet cores;
  bool multiple_files = false;  // all files are one GRES
  std::string type{};
  std::string links{};

  // How many GRES its files make: one for each, or one in all under MultipleFiles=.
  unsigned count() const { return multiple_files ? 1 : static_cast<unsigned>(files.size()); }
  // Count=, or by default the count of its files and at least 1. Nothing if Count= is not a number.
  std::optional<std::uint64_t> stated_count() const;
};

// mps and shard divide a GPU, and their files are that GPU's.
inline bool is_shared_gres(std::string_view name) { return is_any(name, {"mps", "shard"}); }

// Nothing for a line without a Name=. Throws Error, with the file and the line.
std::optional<GresLine> read_gres_line(const Line& line);

// What Slurm reads a value of AutoDetect= as, such as "nvml" or "off". Empty if Slurm does not recognise it.
// For a release that is newer than pinfold, any value is accepted.
std::string autodetect_choice(const std::string& value, unsigned release);

// Whether an item of Gres= takes its devices from this line.
bool draws_on(const DeclaredGres& declared, const GresLine& line);

// Puts the lines in the order in which Slurm numbers their devices: type by type as Gres= has them, and lines
// for all nodes before those with a NodeName=.
void sort_as_slurm(std::vector<GresLine>& lines, std::span<const DeclaredGres> declared);

}  // namespace pinfold
