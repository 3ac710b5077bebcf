// gres.conf lines with the right Cores=.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "command/subject/subject.h"

namespace pinfold {

// One line of Site::gres with a right Cores=, and split where its files need different ones. All else in it
// stays, and so does a Cores= that is right. `machine` is the registered one.
std::vector<Line> corrected_gres_line(const Site& site, const Machine& machine, unsigned record,
                                      std::span<const GresDevice> devices);

// The compute files of the machine's GPUs that gres.conf leaves open, each as a Gpu with that one file.
std::vector<Gpu> open_gpu_files(const Facts& facts, std::span<const GresDevice> devices);

// All lines for the node: its own, corrected, and one for each GPU that they leave out.
std::vector<std::string> right_gres_lines(const Subject& subject);

}  // namespace pinfold
