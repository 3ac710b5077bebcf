#include "system/hwloc_pci.h"

#include <hwloc.h>

#include <algorithm>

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

// hwloc copies each port's state from sysfs, as Port1State=4.
bool all_ports_are_down(hwloc_obj_t fabric_device) {
  constexpr std::string_view kActive = "4";
  bool has_port = false;
  for (const hwloc_info_s& info : std::span(fabric_device->infos, fabric_device->infos_count)) {
    const std::string_view name = info.name;
    if (!name.starts_with("Port") || !name.ends_with("State")) continue;
    if (info.value == kActive) return false;
    has_port = true;
  }
  return has_port;
}

// Takes the names that the kernel has given a PCI function, if it is a NIC.
void name_nic(hwloc_obj_t device, Nic& nic) {
  for (hwloc_obj_t child = device->io_first_child; child != nullptr; child = child->next_sibling) {
    if (child->type != HWLOC_OBJ_OS_DEVICE || child->name == nullptr) continue;
    const hwloc_obj_osdev_type_t type = child->attr->osdev.type;
    if (type == HWLOC_OBJ_OSDEV_NETWORK && nic.interface.empty()) nic.interface = child->name;
    if (type == HWLOC_OBJ_OSDEV_OPENFABRICS && nic.fabric_device.empty()) {
      nic.fabric_device = child->name;
      nic.down = all_ports_are_down(child);
    }
  }
  // hwloc shows only the interface of a Slingshot card. Its driver gives hsiN and cxiN the same number.
  constexpr std::string_view kSlingshot = "hsi";
  if (nic.fabric_device.empty() && nic.interface.starts_with(kSlingshot)) {
    nic.fabric_device = "cxi" + nic.interface.substr(kSlingshot.size());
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
    if (nic.interface.empty() && nic.fabric_device.empty()) {
      topology.pci_functions.push_back(std::move(nic.pci));
    } else {
      topology.nics.push_back(std::move(nic));
    }
  }
  std::ranges::sort(topology.pci_functions, {}, &PciFunction::address);
  std::ranges::sort(topology.nics, {}, [](const Nic& nic) { return std::string_view(nic.pci.address); });
}

}  // namespace pinfold
