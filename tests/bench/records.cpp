// Prints the records of so many drawn jobs on nodes in the shape of a DGX A100, for the benchmark of `pinfold
// report`. Each job has a batch script and a step, and each node 2,000 jobs.
#include "../unit/core_traces.h"
#include "record/step_record.h"

namespace pinfold {
namespace {

void print_jobs_of_node(unsigned node, unsigned jobs) {
  std::map<std::string, StepRecord> running;
  double now = 1'790'000'000;
  const auto print = [&](StepRecord record) {
    record.end = now;
    for (const char* step : {"0", kBatchStep}) {
      record.step = step;
      print_to(stdout, "Dec 31 12:00:00 {} pinfold[4711]: {}\n", record.node, record_line(record));
    }
  };
  for (const TraceEvent& event : draw_trace(kTraceMachines.at("dgx-a100"), node, jobs)) {
    now += 150;
    if (event.cores.empty()) {
      print(running.extract(event.job).mapped());
      continue;
    }
    StepRecord& record = running[event.job];
    record = {node * 10'000 + to_number<unsigned>(event.job).value_or(0),
              "",
              {},
              {},
              0,
              "train",
              1000,
              formatted("n{}", node),
              now};
    record.cores = record.real_cores = event.cores.list();
    record.gpus = join(event.gpus, ",");
    record.cpus = event.cores.size();
    record.nearness = Nearness::socket;
    record.settings =
        "default=off pairing=off choose-cores=off warn-remote=off enforce-binding=refuse follow-workers=off "
        "record=on show-usage=off";
    record.usage = {1234.5, 6.7, 64ULL << 30, 9ULL << 30, 0, 0};
  }
  for (const auto& [job, record] : running) print(record);
}

}  // namespace
}  // namespace pinfold

int main(int count, char** arguments) try {
  constexpr unsigned kJobsOfNode = 2000;
  const unsigned jobs = pinfold::to_number<unsigned>(count == 2 ? arguments[1] : "").value();
  for (unsigned node = 0; node < jobs / kJobsOfNode; ++node)
    pinfold::print_jobs_of_node(node + 1, kJobsOfNode);
  return 0;
} catch (const std::exception&) {
  static_cast<void>(std::fputs("usage: drawn_records JOBS\n", stderr));
  return 2;
}
