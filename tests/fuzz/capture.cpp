// libFuzzer's entry to the reader of captures. Form feeds cut the input into capture.json, topology.xml, and
// what stands for every other file.
#include <pthread.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "command/target/capture_facts.h"
#include "command/target/capture_format.h"

namespace {

// hwloc may crash in the child that tries a topology. That is what the child is for, and no finding.
void leave_crashes_to_the_kernel() {
  for (const int number : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE}) static_cast<void>(std::signal(number, SIG_DFL));
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  return pthread_atfork(nullptr, nullptr, leave_crashes_to_the_kernel);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace pinfold;
  std::array<std::string, 3> parts;
  std::string_view rest(data, size);
  for (std::string& part : parts) {
    part = rest.substr(0, rest.find('\f'));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  }
  const auto read = [&](const std::string& name, std::size_t) {
    if (name.find('/') != std::string::npos) std::abort();  // it would leave the capture's directory
    if (name == "capture.json") return parts[0];
    return name == "topology.xml" ? parts[1] : parts[2];
  };
  const std::string path = parts[2].substr(0, parts[2].find('\0'));
  if (restored_name(StoredJson::parse(json_text(stored_name(path))).get<std::string>()) != path) std::abort();
  try {
    const TargetNode target = read_capture("capture", read);
    const Topology topology = target.hwloc.topology({});
    if (topology.cpus.empty() || topology.online.extent() > kLargestId + 1) std::abort();
    // Whatever opens can be saved again, and then opens the same.
    const std::string saved = json_text(stored_facts(target.facts));
    if (json_text(stored_facts(restored_facts(StoredJson::parse(saved)))) != saved) std::abort();
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
