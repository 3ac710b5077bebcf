// libFuzzer's entry to the config readers. Form feeds cut the input into slurm.conf, gres.conf,
// cgroup.conf and a file to include.
#include <cstdlib>

#include "command/slurmconf/cluster.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace pinfold;
  ConfigFiles::Contents contents;
  std::string_view rest(data, size);
  for (const char* name : {"slurm.conf", "gres.conf", "cgroup.conf", "more.conf"}) {
    const std::size_t end = std::min(rest.find('\f'), rest.size());
    contents[name] = rest.substr(0, end);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  ConfigFiles files(std::move(contents));
  try {
    const ConfiguredNode configured =
        Cluster::read(files, "slurm.conf", {})->configured({"n1", size % 2 == 0});
    const Geometry& geometry = configured.config.geometry;
    if (configured.node.empty() || geometry.threads() == 0 || geometry.cpus > geometry.threads())
      std::abort();
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
