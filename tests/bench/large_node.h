// A node of 8 GPUs and 256 CPUs, for the benchmarks of what runs inside a job.
#pragma once

#include <chrono>

#include "../unit/support.h"
#include "spool/survey.h"

namespace pinfold {

inline constexpr unsigned kGpus = 8;

inline Survey large_node() {
  Survey survey{Hwloc::of_synthetic("package:2 group:4 [numa] l3:2 core:8 pu:2").topology({}), {}};
  survey.geometry = survey.topology.detected();
  for (unsigned at = 0; at < kGpus; ++at) {
    survey.devices.push_back(gpu(at, survey.topology.numa_nodes.at(at * 3 % kGpus).cpus));
    survey.devices.back().path = "/dev/null";
  }
  return survey;
}

double median_milliseconds(const auto& action) {
  std::vector<double> times;
  for (unsigned round = 0; round < 41; ++round) {
    const auto start = std::chrono::steady_clock::now();
    action();
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// The exit status of a benchmark whose arguments are the file to time and an empty directory.
int run_benchmark(const auto& measure, int count, char** arguments) try {
  return count == 3 && measure(arguments[1], arguments[2]) ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}

}  // namespace pinfold
