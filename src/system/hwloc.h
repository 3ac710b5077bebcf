// Loads a Topology from this machine, an XML file or a synthetic description.
#pragma once

#include <memory>
#include <string>

#include "model/topology.h"

struct hwloc_topology;

namespace pinfold {

// A loaded hwloc topology, with the CPUs that a cpuset forbids to this process.
class Hwloc {
 public:
  static Hwloc of_this_machine();
  // `performance_cpus` stands in where the file does not give the types of the cores.
  static Hwloc of_xml(const std::string& xml, const CpuSet& performance_cpus = {});
  static Hwloc of_synthetic(const std::string& description);

  Topology topology(const Numbering& numbering) const;
  // Empty but on Intel's hybrid processors.
  const CpuSet& performance_cpus() const { return performance_cpus_; }
  CpuSet offline_cpus() const;
  hwloc_topology* get() const { return handle_.get(); }

 private:
  struct Destroy {
    void operator()(hwloc_topology* handle) const;
  };

  Hwloc();
  void load();

  std::unique_ptr<hwloc_topology, Destroy> handle_;
  CpuSet performance_cpus_;
};

CpuSet online_cpus();

}  // namespace pinfold
