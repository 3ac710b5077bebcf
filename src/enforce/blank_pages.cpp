#include "blank_pages.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <string_view>
#include <vector>

namespace pinfold {
namespace {

std::size_t page_size() { return static_cast<std::size_t>(getpagesize()); }

int find_tables(dl_phdr_info* library, std::size_t, void* found) {
  if (std::string_view(library->dlpi_name).find("/libcgroup.so") == std::string_view::npos) return 0;
  const std::size_t page = page_size();
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    const std::size_t start = library->dlpi_addr + segment.p_vaddr;
    const std::size_t first = (start + segment.p_filesz + page - 1) / page * page;
    const std::size_t end = (start + segment.p_memsz) / page * page;
    if (segment.p_type != PT_LOAD || end <= first) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF gives addresses as numbers
    *static_cast<std::span<char>*>(found) = {reinterpret_cast<char*>(first), end - first};
  }
  return 1;
}

}  // namespace

std::span<char> libcgroup_tables() {
  std::span<char> tables;
  dl_iterate_phdr(find_tables, &tables);
  return tables;
}

void release_blank_pages(std::span<char> memory) {
  const std::size_t page = page_size();
  std::vector<unsigned char> resident(memory.size() / page);
  if (mincore(memory.data(), memory.size(), resident.data()) != 0) return;
  const auto blank = [&](std::size_t at) {
    const char* bytes = &memory[at * page];
    return (resident[at] & 1U) != 0 && *bytes == 0 && std::memcmp(bytes, bytes + 1, page - 1) == 0;
  };
  for (std::size_t at = 0; at < resident.size(); ++at) {
    const std::size_t first = at;
    while (at < resident.size() && blank(at)) ++at;
    if (at > first) madvise(&memory[first * page], (at - first) * page, MADV_DONTNEED);
  }
}

}  // namespace pinfold
