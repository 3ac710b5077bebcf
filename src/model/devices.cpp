#include "model/devices.h"

namespace pinfold {

bool is_gpu(unsigned pci_class, unsigned vendor, unsigned model, const std::string& address) {
  constexpr unsigned kDisplay = 0x03;
  constexpr unsigned kAccelerator = 0x12;
  constexpr unsigned kAmd = 0x1002;
  constexpr unsigned kIntel = 0x8086;
  constexpr unsigned kEs1000 = 0x515e;
  constexpr unsigned kRageXl = 0x4752;
  constexpr unsigned kRadeon7000 = 0x5159;
  const unsigned kind = pci_class >> 8;
  if (vendor == kIntel) return kind == kDisplay && address != "0000:00:02.0";  // the processor's own graphics
  if (kind != kDisplay && kind != kAccelerator) return false;
  return vendor == kNvidia ||
         (vendor == kAmd && model != kEs1000 && model != kRageXl && model != kRadeon7000);
}

}  // namespace pinfold
