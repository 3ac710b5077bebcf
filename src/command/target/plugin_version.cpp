#include "command/target/plugin_version.h"

#include <gelf.h>

#include <cstring>
#include <filesystem>
#include <memory>

#include "base/files.h"
#include "base/text.h"

namespace pinfold {
namespace {

std::optional<unsigned> symbol_value(Elf* elf, const GElf_Sym& symbol) {
  GElf_Shdr header;
  Elf_Scn* section = elf_getscn(elf, symbol.st_shndx);
  const Elf_Data* data = elf_getdata(section, nullptr);
  std::uint32_t value = 0;
  if (data == nullptr || data->d_buf == nullptr || gelf_getshdr(section, &header) == nullptr ||
      data->d_size < sizeof value || symbol.st_value - header.sh_addr > data->d_size - sizeof value) {
    return std::nullopt;
  }
  std::memcpy(&value, static_cast<const char*>(data->d_buf) + (symbol.st_value - header.sh_addr),
              sizeof value);
  return value;
}

}  // namespace

std::optional<unsigned> plugin_version(std::string content) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_memory(content.data(), content.size()), elf_end);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header;
    GElf_Sym symbol;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNSYM) continue;
    for (int at = 0; gelf_getsym(elf_getdata(section, nullptr), at, &symbol) != nullptr; ++at) {
      const char* label = elf_strptr(elf.get(), header.sh_link, symbol.st_name);
      if (label != nullptr && std::string_view(label) == "plugin_version") {
        return symbol_value(elf.get(), symbol);
      }
    }
  }
  return std::nullopt;
}

std::optional<unsigned> plugin_version(const std::string& directories, const char* name) {
  for (const std::string_view directory : split(directories, ":")) {
    std::error_code error;
    const auto path = std::filesystem::canonical(std::filesystem::path(directory) / name, error);
    if (error) continue;
    if (const auto version = plugin_version(read_file(path, kLargestProgram))) return version;
  }
  return std::nullopt;
}

}  // namespace pinfold
