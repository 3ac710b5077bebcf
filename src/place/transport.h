// Finds the best way to deal masks to tasks, as a transport problem between classes of each.
#pragma once

#include <vector>

namespace pinfold {

// Rows are classes of masks, and columns classes of tasks.
using Table = std::vector<std::vector<long>>;

// `held[m][t]` tasks of class t have a mask of class m, and each of them is worth `worth[m][t]`. This moves
// tasks between the rows, keeping the total of each row and column, until no deal is worth more. False if
// `held` was the best already.
bool improve_deal(const Table& worth, Table& held);

}  // namespace pinfold
