// The codes of findings that a site has chosen to ignore, with --ignore or in a file.
#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "command/check/checker.h"

namespace pinfold {

using Codes = std::set<Code>;

struct WaiverOptions {
  std::vector<std::string> lists;  // each a code, or several with commas
  std::string file;                // by default, the one beside slurm.conf if it is there
};

class Waivers {
 public:
  // Throws Error for a code that does not exist.
  Waivers(const WaiverOptions& options, ConfigFiles& files, const std::string& slurm_conf);

  Codes codes_for(const std::string& node) const;
  // The same without those of --ignore.
  Codes codes_in_file(const std::string& node) const;

 private:
  void read(const std::string& path, std::string_view content);

  Codes from_options_;
  Codes for_all_;
  std::map<Code, std::unordered_set<std::string>> nodes_of_code_;
};

// Moves the findings and advice with these codes to `ignored`.
void waive(CheckResult& result, const Codes& codes);

}  // namespace pinfold
