#include "system/nic_states.h"

#include <algorithm>

#include "base/files.h"
#include "system/root.h"

namespace pinfold {
namespace {

// The files hold "4: ACTIVE" and the like.
unsigned first_active_port(const std::string& ports_directory) {
  for (const std::string& port : list_directory(ports_directory)) {
    const std::string state = read_if_present(formatted("{}/{}/state", ports_directory, port)).value_or("");
    if (state.starts_with("4:")) return to_number<unsigned>(port).value_or(0);
  }
  return 0;
}

// Soft RoCE is on no bus, and names the interface that it runs on.
void add_soft_roce(std::vector<Nic>& nics) {
  const std::string directory = rooted("/sys/devices/virtual/infiniband/");
  for (const std::string& name : list_directory(directory)) {
    const auto interface = read_if_present(directory + name + "/parent");
    const auto nic = std::ranges::find(nics, interface.value_or("-"), &Nic::interface);
    if (nic == nics.end() || !nic->fabric_device.empty() || !name.starts_with("rxe")) continue;
    nic->fabric = Fabric::roce;
    nic->fabric_device = name;
    nic->active_port = first_active_port(directory + name + "/ports");
    nic->gigabytes_a_second = 0;  // far slower than its link, so it counts only where a site lists it
  }
}

}  // namespace

std::vector<Nic> with_present_states(std::vector<Nic> nics) {
  for (Nic& nic : nics) {
    if (nic.fabric == Fabric::slingshot) {
      const auto state = read_if_present(rooted("/sys/class/net/" + nic.interface + "/operstate"));
      if (state) nic.active_port = *state == "down" ? 0 : 1;
      continue;
    }
    const std::string directory = rooted("/sys/bus/pci/devices/" + nic.pci.address + "/infiniband/");
    const std::vector<std::string> names = list_directory(directory);
    if (names.empty()) continue;
    nic.fabric_device = names.front();
    nic.active_port = first_active_port(directory + names.front() + "/ports");
  }
  add_soft_roce(nics);
  return nics;
}

bool site_chooses_ucx_devices() {
  const std::string text = read_if_present(rooted("/etc/ucx/ucx.conf")).value_or("");
  return std::ranges::any_of(split(text, "\n"),
                             [](std::string_view line) { return trim(line).starts_with("UCX_NET_DEVICES"); });
}

}  // namespace pinfold
