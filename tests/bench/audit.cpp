// All of an audit but the calls to slurmctld, the trial of devices and the search for outsiders, on a made-up
// tree.
#include <ctime>

#include "../unit/busy_node.h"
#include "command/audit/audit.h"

namespace pinfold {
namespace {

constexpr unsigned kJobs = 256;
constexpr unsigned kThreadsInEach = 40;

// Each job has a core, an extern step, a batch script and a step that does the work.
JobAnswers add_jobs(BusyNode& node, const Machine& machine, unsigned threads_per_process) {
  JobAnswers answers;
  for (unsigned job = 1; job <= kJobs; ++job) {
    const CoreSet core = cores(std::to_string(job - 1));
    const std::string cpu_list = machine.cpus_of(core).list();
    answers[job] = formatted("job={} user=0 cpus=2 memory=40 cores={} gres=", job, core.list());
    node.add_process(node.add_step(job, "extern", cpu_list));
    node.add_process(node.add_step(job, "batch", cpu_list));
    MadeUpProcess worker = node.add_step(job, "0", cpu_list);
    worker.threads.resize(threads_per_process, cpu_list);
    worker.parent = node.add_process(worker);
    for (unsigned at = 1; at < kThreadsInEach / threads_per_process; ++at) node.add_process(worker);
  }
  return answers;
}

// False only where the result is wrong.
bool measure(unsigned threads_per_process) {
  const Machine machine = machine_of(synthetic(2, kJobs / 2, 2));
  BusyNode node;
  JobAnswers answers = add_jobs(node, machine, threads_per_process);

  const std::clock_t start = std::clock();
  Audit audit{fenced_node(), machine, {}};
  for (RunningJob& running : observe_jobs(search_jobs(node.cgroup_root(), "n1"), node.cgroup_root(), {})) {
    audit.jobs.push_back({std::move(running)});
  }
  add_answers(
      audit.jobs, [&](std::span<const std::uint32_t>) { return answers; }, nullptr);
  const Json report = audit_report(audit, "");
  const std::size_t bytes = json_text(report).size();
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;

  unsigned threads = 0;
  for (const Json& job : report["jobs"]) {
    for (const Json& step : job["steps"]) threads += step["threads"][0]["count"].get<unsigned>();
  }
  print_to(stdout,
           "# audit of {} jobs and {} threads, {} to a process: {:.2f} s of CPU time, {} KiB of JSON\n",
           report["jobs"].size(), threads, threads_per_process, seconds, bytes >> 10U);
  return threads == kJobs * (kThreadsInEach + 2) && report["findings"].empty();
}

}  // namespace
}  // namespace pinfold

int main() try {
  setenv("TMPDIR", "/dev/shm", 1);  // as /proc, the tree is in memory
  const bool with_threads = pinfold::measure(pinfold::kThreadsInEach);
  // A process has five files to read, and a thread one.
  const bool with_processes = pinfold::measure(1);
  return with_threads && with_processes ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
