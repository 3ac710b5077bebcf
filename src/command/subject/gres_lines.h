// gres.conf lines with the right Cores=.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "command/subject/subject.h"

namespace pinfold {

// One line of gres.conf, split where its files are in different places.
std::vector<std::string> corrected_gres_line(const Machine& machine, const GresLine& line, unsigned record,
                                             std::span<const GresDevice> devices);

// All lines for the node: its own, corrected, and one for each GPU that they leave out.
std::vector<std::string> right_gres_lines(const Subject& subject, const Machine& machine);

}  // namespace pinfold
