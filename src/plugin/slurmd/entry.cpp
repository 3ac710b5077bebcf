// The calls of abi.h that slurmd makes. Here each exception becomes a line in the log.
#include <algorithm>

#include "plugin/host/host.h"
#include "plugin/slurmd/daemon.h"

using namespace pinfold;

namespace {

// Never destroyed: slurmd may exit while a thread is in a hook.
Daemon* the_daemon = nullptr;

void in_daemon(const auto& work) {
  if (the_daemon != nullptr) or_log(the_daemon->host(), PINFOLD_ERROR, work);
}

}  // namespace

bool pinfold_daemon_start(const pinfold_host* host, const pinfold_node* node) {
  return or_log(*host, PINFOLD_ERROR, [&] {
    if (the_daemon == nullptr) the_daemon = new Daemon(*host);
    the_daemon->start(*node);
  });
}

void pinfold_daemon_launch(const pinfold_node* node, unsigned slurmctld_cores) {
  in_daemon([&] { the_daemon->before_launch(*node, slurmctld_cores); });
}

void pinfold_daemon_settings(const pinfold_node* node) {
  in_daemon([&] { the_daemon->take_settings(*node); });
}

bool pinfold_daemon_maps_cores() {
  bool maps = false;
  in_daemon([&] { maps = the_daemon->maps_cores(); });
  return maps;
}

void pinfold_daemon_look_up(uint32_t job_id, unsigned* cores, size_t count) {
  in_daemon([&] {
    CoreSet abstract;
    for (const unsigned core : std::span(cores, count)) abstract.add(Core{core});
    std::ranges::transform(the_daemon->look_up(job_id, abstract), cores,
                           [](const CorePair& pair) { return number(pair.real); });
  });
}
