// A transport problem: held[m][t] tasks of class t sit on masks of class m, each worth worth[m][t].
#pragma once

#include <vector>

namespace pinfold {

using Table = std::vector<std::vector<long>>;

// Moves tasks between the classes of masks, keeping every total, until no deal is worth more. False if
// `held` was the best already.
bool improve_deal(const Table& worth, Table& held);

}  // namespace pinfold
