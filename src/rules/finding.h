// One thing that is wrong with a node, as slurmd logs it and as `pinfold check` and `audit` print it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pinfold {

struct Finding {
  enum class About { slurm_conf, node_line, cgroup_conf, gres_conf, running_job };

  std::string code;  // stable, for scripts
  About about = About::slurm_conf;
  std::string text;                  // what is wrong, and what it does to jobs
  std::string remedy{};              // the right settings, as Key=value, or what else to do
  std::optional<unsigned> record{};  // which of the node's lines in gres.conf
  std::optional<std::uint32_t> job{};

  // Only the command knows these, since slurmd does not keep its config's text.
  std::string file{};
  std::size_t line = 0;
  std::vector<std::string> corrected_lines{};  // to replace that line; none where the remedy is an action

  bool remedy_is_setting() const { return remedy.find('=') < remedy.find(' '); }
};

using Findings = std::vector<Finding>;

}  // namespace pinfold
