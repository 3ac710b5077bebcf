// The calls of abi.h that slurmd makes. Here each exception becomes a line in the log.
#include <algorithm>

#include "pinfold/cores.h"
#include "plugin/host/host.h"
#include "plugin/slurmd/daemon.h"

using namespace pinfold;

namespace {

// Never destroyed: slurmd may exit while a thread is in a hook.
Daemon* the_daemon = nullptr;

bool or_log(const pinfold_host& host, const auto& work) {
  return guarded(work, [&](const std::exception& error) { log(host, PINFOLD_ERROR, error.what()); });
}

}  // namespace

bool pinfold_daemon_start(const pinfold_host* host, const pinfold_node* node) {
  return or_log(*host, [&] {
    if (the_daemon == nullptr) the_daemon = new Daemon(*host);
    the_daemon->start(*node);
  });
}

void pinfold_daemon_launch(const pinfold_node* node, unsigned slurmctld_cores) {
  if (the_daemon == nullptr) return;
  or_log(the_daemon->host(), [&] { the_daemon->before_launch(*node, slurmctld_cores); });
}

void pinfold_daemon_settings(const pinfold_node* node) {
  if (the_daemon != nullptr) or_log(the_daemon->host(), [&] { the_daemon->take_settings(*node); });
}

bool pinfold_daemon_maps_cores() {
  bool maps = false;
  if (the_daemon != nullptr) or_log(the_daemon->host(), [&] { maps = the_daemon->maps_cores(); });
  return maps;
}

void pinfold_daemon_look_up(uint32_t job_id, unsigned* cores, size_t count) {
  if (the_daemon == nullptr) return;
  or_log(the_daemon->host(), [&] {
    CoreSet abstract;
    for (const unsigned core : std::span(cores, count)) abstract.add(Core{core});
    std::ranges::transform(the_daemon->look_up(job_id, abstract), cores,
                           [](const CorePair& pair) { return number(pair.real); });
  });
}
