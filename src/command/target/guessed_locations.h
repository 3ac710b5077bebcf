// A topology does not say which device file is which GPU. These are the best guesses.
#pragma once

#include "model/gres.h"
#include "model/machine.h"

namespace pinfold {

// For each device, the GPU that it is if the driver numbers its files in the order of the PCI bus. May be
// null.
std::vector<const PciGpu*> usual_gpus(std::span<const PciGpu> gpus, std::span<const GresDevice> devices);

// Gives each GPU file a GPU of its own, if possible one for which its Cores= is right. Any other device is
// located only where its Cores= names a package exactly, but in the wrong kind of numbers.
void guess_locations(const Machine& machine, std::span<const PciGpu> gpus, std::span<GresDevice> devices);

}  // namespace pinfold
