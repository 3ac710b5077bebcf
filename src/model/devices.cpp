#include "model/devices.h"

namespace pinfold {

std::vector<std::string> PciGpu::compute_files() const {
  std::vector<std::string> files = partition_files;
  if (!file.empty()) files.insert(files.begin(), file);
  return files;
}

bool is_gpu(unsigned pci_class, unsigned vendor, unsigned model, const std::string& address) {
  constexpr unsigned kDisplay = 0x03;
  constexpr unsigned kAccelerator = 0x12;
  constexpr unsigned kIntel = 0x8086;
  constexpr unsigned kEs1000 = 0x515e;
  constexpr unsigned kRageXl = 0x4752;
  constexpr unsigned kRadeon7000 = 0x5159;
  const unsigned base_class = pci_class >> 8;
  if (base_class != kDisplay && base_class != kAccelerator) return false;

  const bool in_processor = address == "0000:00:02.0";
  if (vendor == kIntel) return base_class == kDisplay && !in_processor;
  const bool management_chip = model == kEs1000 || model == kRageXl || model == kRadeon7000;
  if (vendor == kAmd) return !management_chip;
  return vendor == kNvidia;
}

}  // namespace pinfold
