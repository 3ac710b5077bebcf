#include "system/hwloc_pci.h"

#include <hwloc.h>

#include <algorithm>
#include <array>

namespace pinfold {
namespace {

PciFunction describe_function(hwloc_topology_t handle, hwloc_obj_t device) {
  const auto& pci = device->attr->pcidev;
  PciFunction function;
  function.address = formatted("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func);
  function.cpus = CpuSet(hwloc_get_non_io_ancestor_obj(handle, device)->cpuset);
  for (hwloc_obj_t above = device->parent; above->type == HWLOC_OBJ_BRIDGE; above = above->parent) {
    function.bridges.insert(function.bridges.begin(), above->logical_index);
  }
  return function;
}

// hwloc copies each port's state from sysfs, as Port1State=4. A device that shows none is taken to be up.
unsigned first_active_port(hwloc_obj_t fabric_device) {
  constexpr std::string_view kActive = "4";
  for (unsigned port = 1;; ++port) {
    const char* state = hwloc_obj_get_info_by_name(fabric_device, formatted("Port{}State", port).c_str());
    if (state == nullptr) return port == 1 ? 1 : 0;
    if (state == kActive) return port;
  }
}

// Takes the names that the kernel has given a PCI function, if it is a NIC.
void name_nic(hwloc_obj_t device, Nic& nic) {
  for (hwloc_obj_t child = device->io_first_child; child != nullptr; child = child->next_sibling) {
    if (child->type != HWLOC_OBJ_OS_DEVICE || child->name == nullptr) continue;
    const hwloc_obj_osdev_type_t type = child->attr->osdev.type;
    if (type == HWLOC_OBJ_OSDEV_NETWORK && nic.interface.empty()) nic.interface = child->name;
    if (type == HWLOC_OBJ_OSDEV_OPENFABRICS && nic.fabric_device.empty()) {
      nic.fabric_device = child->name;
      nic.active_port = first_active_port(child);
    }
  }
}

void find_fabric(hwloc_obj_t device, Nic& nic) {
  constexpr std::array kInfinibandClasses{0x0207, 0x0c06};
  constexpr unsigned kOmniPathClass = 0x0208;
  constexpr unsigned kAmazon = 0x1d0f;
  // Intel, Chelsio and QLogic. Their cards speak iWARP, or can, and the bus does not tell.
  constexpr std::array kIwarpVendors{0x8086, 0x1425, 0x1077};
  const auto& pci = device->attr->pcidev;
  if (std::ranges::count(kInfinibandClasses, pci.class_id) > 0) {
    nic.fabric = Fabric::infiniband;
  } else if (pci.class_id == kOmniPathClass) {
    nic.fabric = Fabric::omni_path;
  } else if (!nic.fabric_device.empty() && std::ranges::count(kIwarpVendors, pci.vendor_id) == 0) {
    nic.fabric = pci.vendor_id == kAmazon ? Fabric::efa : Fabric::roce;
  } else if (nic.interface.starts_with("hsn") || nic.interface.starts_with("hsi")) {
    // A Slingshot card shows as Ethernet. HPE's setup gives hsnN, or hsiN, the number of its cxiN.
    nic.fabric = Fabric::slingshot;
    nic.fabric_device = "cxi" + nic.interface.substr(3);
  }
}

}  // namespace

void add_pci_bus(hwloc_topology* handle, Topology& topology) {
  hwloc_obj_t device = nullptr;
  while ((device = hwloc_get_next_pcidev(handle, device)) != nullptr) {
    Nic nic;
    nic.pci = describe_function(handle, device);
    nic.gigabytes_a_second = device->attr->pcidev.linkspeed;
    name_nic(device, nic);
    find_fabric(device, nic);
    if (nic.interface.empty() && nic.fabric_device.empty() && nic.fabric == Fabric::none) {
      topology.pci_functions.push_back(std::move(nic.pci));
    } else {
      topology.nics.push_back(std::move(nic));
    }
  }
  std::ranges::sort(topology.pci_functions, {}, &PciFunction::address);
  std::ranges::sort(topology.nics, {}, [](const Nic& nic) { return std::string_view(nic.pci.address); });
}

}  // namespace pinfold
