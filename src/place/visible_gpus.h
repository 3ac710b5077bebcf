// Which GPUs a process's variables let it see.
#pragma once

#include "model/gres.h"
#include "place/variables.h"

namespace pinfold {

// Those of `open`, in the order in which the process counts them. Throws Error where that cannot be told.
std::vector<Gres> visible_gpus(std::span<const GresDevice> devices, const Grants& open,
                               const LookUpVariable& look_up);

// `open` without the other GPUs.
Grants visible_devices(std::span<const GresDevice> devices, Grants open, const LookUpVariable& look_up);

}  // namespace pinfold
