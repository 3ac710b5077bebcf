#include "command/slurmconf/gres_conf.h"

#include <algorithm>

#include "command/slurmconf/hosts.h"
#include "command/slurmconf/vocabulary.h"

namespace pinfold {
namespace {

std::string first_value(const Line& line, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (auto value = line.find(key)) return std::move(*value);
  }
  return "";
}

}  // namespace

std::optional<std::uint64_t> GresLine::stated_count() const {
  if (const auto text = line.find("Count")) return read_gres_count(*text);
  return std::max(1U, count());
}

std::optional<GresLine> read_gres_line(const Line& line) {
  const auto name = line.find("Name");
  if (!name) return std::nullopt;
  return line.blame([&] {
    if (name->empty()) throw Error("Name has no value");
    return GresLine{line,
                    *name,
                    expand_hosts(first_value(line, {"MultipleFiles", "File", "Files"})),
                    parse_ids<Core>(first_value(line, {"Cores", "CPUs"})),
                    line.find("MultipleFiles").has_value(),
                    line.find("Type").value_or(""),
                    first_value(line, {"Links", "Link"})};
  });
}

std::string autodetect_choice(const std::string& value, unsigned release) {
  std::string written = lower(value);
  if (written == "off") return written;
  for (const char* choice : {"full", "nvml", "rsmi", "oneapi", "nrt", "nvidia"}) {
    const bool is_there = written.find(choice) != std::string::npos;
    if (is_there && is_known(Vocabulary::autodetect_values, choice, release)) return choice;
  }
  return vocabulary_covers(release) ? "" : written;
}

bool draws_on(const DeclaredGres& declared, const GresLine& line) {
  return declared.name == line.name &&
         (declared.type.empty() || same_ignoring_case(declared.type, line.type));
}

void sort_as_slurm(std::vector<GresLine>& lines, std::span<const DeclaredGres> declared) {
  std::ranges::stable_sort(lines, {}, [&](const GresLine& line) {
    const auto item =
        std::ranges::find_if(declared, [&](const DeclaredGres& each) { return draws_on(each, line); });
    // The lines of one name stay together.
    return std::tuple(line.name != "gpu", std::string_view(line.name), item - declared.begin(),
                      line.line.starts_with("NodeName"));
  });
}

}  // namespace pinfold
