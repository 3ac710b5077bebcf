#include "command/target/topology_source.h"

#include <hwloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "command/process/child.h"

namespace pinfold {
namespace {

constexpr std::uint64_t kMostCpus = 8192;     // as many as Linux can be built for
constexpr std::uint64_t kWidestLevel = 1024;  // hwloc takes many seconds over a wider one
constexpr std::size_t kLargestXml = std::size_t{64} << 20U;
constexpr rlim_t kTrialBytes = rlim_t{256} << 20U;
constexpr rlim_t kTrialCpuSeconds = 10;
constexpr char kRefusal = '!';  // the first character of the child's output if that is an error

void limit_this_process() {
  const std::string sizes = read_if_present("/proc/self/statm").value_or("");
  const auto pages = to_number<rlim_t>(sizes.substr(0, sizes.find(' ')));
  const auto limit = [](auto resource, rlim_t most) {
    const rlimit both{most, most};
    setrlimit(resource, &both);  // fails only where a tighter limit stands
  };
  if (pages) limit(RLIMIT_AS, *pages * static_cast<rlim_t>(sysconf(_SC_PAGESIZE)) + kTrialBytes);
  limit(RLIMIT_CORE, 0);
  limit(RLIMIT_CPU, kTrialCpuSeconds);
  alarm(0);  // cancels the wall-clock limit, which a busy machine could reach
}

void check_id(std::uint64_t id) {
  if (id > kLargestId)
    throw Error("the topology numbers a CPU or a NUMA node past the limit of {}", kLargestId);
}

// The rest of pinfold assumes that each object has its sets of CPUs, and that they are finite.
void check_objects(hwloc_obj_t object) {
  if (object->type == HWLOC_OBJ_PU || object->type == HWLOC_OBJ_NUMANODE) check_id(object->os_index);
  for (hwloc_const_bitmap_t set : {object->cpuset, object->complete_cpuset, object->nodeset}) {
    if (set == nullptr) throw Error("hwloc cannot load the topology: {}", "an object has no set of CPUs");
    if (hwloc_bitmap_iszero(set) == 0) check_id(static_cast<unsigned>(hwloc_bitmap_last(set)));
  }
  for (hwloc_obj_t first : {object->first_child, object->memory_first_child}) {
    for (hwloc_obj_t child = first; child != nullptr; child = child->next_sibling) check_objects(child);
  }
}

void check_loaded(const Hwloc& hwloc) {
  check_objects(hwloc_get_root_obj(hwloc.get()));
  for (const auto socket :
       {Numbering::Socket::package, Numbering::Socket::l3_cache, Numbering::Socket::numa_node}) {
    const Topology topology = hwloc.topology({socket});
    if (topology.cpus.size() > kMostCpus)
      throw Error("the node has more than the limit of {} CPUs", kMostCpus);
  }
}

// Runs `work` in a child process, within limits, and returns its result. If it throws an Error, so does this.
std::string result_of_trial(const std::function<std::string()>& work) {
  const auto answer = output_of([&] {
    limit_this_process();
    try {
      print_to(stdout, "{}", work());
    } catch (const Error& error) {
      print_to(stdout, "{}{}", kRefusal, error.what());
    }
    return true;
  });
  if (!answer) throw Error("hwloc cannot load the topology: {}", "it is damaged or too large");
  if (answer->starts_with(kRefusal)) throw Error("{}", answer->substr(1));
  return *answer;
}

// hwloc reads its numbers as C does, so 0x10 is sixteen.
std::uint64_t leading_number(std::string_view text) {
  return std::strtoull(std::string(text).c_str(), nullptr, 0);
}

// Refuses a description that is so large that the trial would be slow. A description looks like "package:2
// [numa] core:8 pu:2(indexes=0,16,1,17)".
void refuse_huge_synthetic(std::string_view description) {
  std::uint64_t cpus = 1;
  for (const std::string_view level : split(description, " ")) {
    const std::string_view named = level.substr(0, level.find_first_of("(["));
    const std::uint64_t count = leading_number(named.substr(named.find(':') + 1));
    cpus *= std::clamp<std::uint64_t>(count, 1, kMostCpus + 1);
    if (cpus > kMostCpus) throw Error("the node has more than the limit of {} CPUs", kMostCpus);

    if (count > kWidestLevel)
      throw Error("a level of the topology has {} parts, which is past the limit of {}", count, kWidestLevel);

    const std::size_t indexes = level.find("indexes=");
    if (indexes == std::string_view::npos) continue;
    for (const std::string_view id : split(level.substr(indexes), "=,:*)")) check_id(leading_number(id));
  }
}

Hwloc load_synthetic(const std::string& description) {
  refuse_huge_synthetic(description);
  result_of_trial([&] {
    check_loaded(Hwloc::of_synthetic(description));
    return std::string();
  });
  return Hwloc::of_synthetic(description);
}

// hwloc's built-in XML parser rejects comments.
std::string without_comments(std::string_view xml) {
  std::string text;
  for (std::size_t start = 0; (start = xml.find("<!--")) != std::string_view::npos;) {
    const std::size_t end = xml.find("-->", start);
    if (end == std::string_view::npos) break;
    text += xml.substr(0, start);
    xml.remove_prefix(std::min(xml.find_first_not_of(" \t\r\n", end + 3), xml.size()));
  }
  return text.append(xml);
}

}  // namespace

std::string host_of(const Hwloc& hwloc) {
  const char* name = hwloc_obj_get_info_by_name(hwloc_get_root_obj(hwloc.get()), "HostName");
  const std::string_view host = name == nullptr ? "" : name;
  return std::string(host.substr(0, host.find('.')));
}

std::string topology_xml(const Hwloc& hwloc) {
  char* buffer = nullptr;
  int size = 0;
  if (hwloc_topology_export_xmlbuffer(hwloc.get(), &buffer, &size, 0) != 0) {
    throw Error("cannot write {}: {}", "the topology", errno_text(errno));
  }
  std::string xml(buffer);
  hwloc_free_xmlbuffer(hwloc.get(), buffer);
  return xml;
}

// This process loads only the XML that hwloc exported in the child. The original is not safe even after a
// trial: hwloc carries on when the child's limit denies it memory, and this process has no such limit.
Hwloc load_topology_xml(const std::string& xml, const CpuSet& performance_cpus) {
  std::string rewritten;
  try {
    rewritten = result_of_trial([&] {
      const Hwloc original = Hwloc::of_xml(without_comments(xml));
      check_objects(hwloc_get_root_obj(original.get()));
      std::string text = topology_xml(original);
      check_loaded(Hwloc::of_xml(text));
      return text;
    });
  } catch (const Error&) {
    constexpr std::string_view kRoot = "<topology version=\"";
    const std::size_t root = xml.find(kRoot);
    const char version = root == std::string::npos ? '1' : xml[root + kRoot.size()];
    if (version <= '2' || version > '9') throw;
    throw Error(
        "the topology is XML version {}, which hwloc {} cannot read: export it with "
        "'lstopo --export-xml-flags v2'",
        version, HWLOC_VERSION);
  }
  return Hwloc::of_xml(rewritten, performance_cpus);
}

Hwloc load_topology_source(const std::string& source) {
  std::error_code error;
  if (!std::filesystem::exists(source, error)) return load_synthetic(source);
  // Unlike read_file, this follows a link and waits for a pipe.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(source.c_str(), "re"), std::fclose);
  if (!file) throw Error("cannot open {}: {}", source, errno_text(errno));
  std::string xml;
  std::array<char, 4096> buffer{};
  while (const std::size_t size = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    xml.append(buffer.data(), size);
    if (xml.size() > kLargestXml)
      throw Error("{} is larger than the limit of {} MiB", source, kLargestXml >> 20U);
  }
  if (std::ferror(file.get()) != 0) throw Error("cannot read {}: {}", source, errno_text(errno));
  return load_topology_xml(xml);
}

}  // namespace pinfold
