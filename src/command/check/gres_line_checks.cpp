// Finds lines of gres.conf that stop slurmd from starting, alone or together with the node's other lines.
#include <set>

#include "command/check/context.h"
#include "command/slurmconf/release.h"

namespace pinfold {
namespace {

Finding rejection(std::string_view cause, Remedy remedy) {
  return {Code::gres_rejected, message("slurmd does not start, as {}", cause), std::move(remedy)};
}

// Faults within one line. They affect all of its nodes, so the edits do not split the line.
void check_alone(CheckContext& node, const GresLine& gres) {
  const Line& line = gres.line;
  const auto reject = [&](const std::string& cause, Remedy remedy, const std::optional<Line>& right = {}) {
    node.add(rejection(cause, std::move(remedy)), line,
             right ? Edits{replace_line(line, {*right})} : Edits{});
  };
  const auto count = gres.stated_count();
  const bool counts_files = !gres.files.empty() && !is_shared_gres(gres.name);
  const std::string flags = lower(line.find("Flags").value_or(""));
  const bool sets_variables = flags.find("_env") != flags.rfind("_env");
  if (gres.multiple_files && (line.find("File") || line.find("Files"))) {
    reject(message("the line has both File= and MultipleFiles="), take_out("one of them"));
  } else if (gres.multiple_files && gres.files.size() < 2) {
    reject(message("MultipleFiles= has only one file"), message("write File in place of MultipleFiles"),
           line.without("MultipleFiles").with({{"File", *line.find("MultipleFiles")}}));
  } else if (counts_files && count != gres.count()) {
    reject(message("Count={} is not the number of the line's devices, {}", *line.find("Count"), gres.count()),
           take_out("Count"), line.without("Count"));
  } else if (!count) {
    reject(message("Count={} is not a number", *line.find("Count")), message("write one, such as 16 or 4G"));
  } else if (flags.find("no_gpu_env") != std::string::npos && sets_variables) {
    reject(message("Flags= has no_gpu_env beside another _env flag"), take_out("one of them"));
  }
}

// False if it found a fault. There are no edits, since only the admin knows which type or count is meant.
bool check_types_and_files(CheckContext& node, const GresLines& lines) {
  const std::string& name = lines.front()->name;
  GresLines untyped = lines;
  GresLines fileless = lines;
  std::erase_if(untyped, [](const GresLine* line) { return !line->type.empty(); });
  std::erase_if(fileless, [](const GresLine* line) { return !line->files.empty(); });
  for (const auto& [key, lacking] : {std::pair("File", fileless), std::pair("Type", untyped)}) {
    if (lacking.empty() || lacking.size() == lines.size()) continue;
    const std::string cause = message("only some lines of {} have {}=", name, key);
    node.add(rejection(cause, message("give all of them one")), lacking.front()->line);
    return false;
  }
  if (fileless.size() < 2 || (untyped.empty() && !is_shared_gres(name))) return true;
  const std::string cause = message("{} has a second line without File=", name);
  node.add(rejection(cause, message("keep one, with the whole count")), fileless[1]->line);
  return false;
}

std::set<std::string> flags_of(const Line& line) {
  const std::string text = lower(line.find("Flags").value_or(""));
  std::set<std::string> flags;
  for (const char* flag : {"countonly", "nvidia_gpu_env", "amd_gpu_env", "intel_gpu_env", "opencl_env",
                           "no_gpu_env", "one_sharing", "explicit"}) {
    if (text.find(flag) != std::string::npos) flags.insert(flag);
  }
  return flags;
}

// A line without Flags= inherits those of the line before. If the first GPU line has none, it gets default
// flags, and Slurm then rejects any Flags= on a later GPU line.
void check_flags(CheckContext& node) {
  const Line* setter = nullptr;
  for (const Line& line : node.configured.gres_conf) {
    const bool follows = setter != nullptr && setter->find("Name") == line.find("Name");
    if (!line.find("Flags")) {
      if (!follows && line.find("Name") == "gpu") setter = &line;
      continue;
    }
    if (follows && (!setter->find("Flags") || flags_of(*setter) != flags_of(line))) {
      const std::string cause =
          message("Flags= differs between lines {} and {}", setter->number, line.number);
      return node.add(rejection(cause, message("give all lines of a name the same flags")), line);
    }
    setter = &line;
  }
}

// How many of a line's devices Slurm uses. It fills each item of Gres= from the lines in turn.
std::uint64_t draw_from(const GresLine& line, std::vector<DeclaredGres>& unfilled) {
  std::uint64_t used = 0;
  for (DeclaredGres& item : unfilled) {
    if (!draws_on(item, line)) continue;
    const std::uint64_t drawn = std::min(item.count, line.count() - used);
    item.count -= drawn;
    used += drawn;
  }
  return used;
}

// A repeat among the files that Slurm does not use does no harm.
void check_repeats(CheckContext& node, const GresLines& lines) {
  std::vector<DeclaredGres> unfilled = node.configured.declared_gres;
  std::set<std::string> seen;
  for (const GresLine* line : lines) {
    const std::uint64_t used = draw_from(*line, unfilled);
    if (line->multiple_files) continue;
    std::vector<std::string> new_files;
    std::size_t repeat = line->files.size();
    for (std::size_t at = 0; at < line->files.size(); ++at) {
      if (seen.contains(line->files[at])) {
        repeat = std::min(repeat, at);
      } else {
        new_files.push_back(*seen.insert(line->files[at]).first);
      }
    }
    if (repeat == line->files.size()) continue;

    const std::string cause = message("{} is listed twice", line->files[repeat]);
    Finding finding = rejection(cause, message("list it once"));
    if (repeat >= used || is_shared_gres(line->name)) {
      finding.text = cause;
      finding.severity = Severity::warning;
    }
    // For mps and shard there is no edit, since only the admin knows how to divide the line's Count=.
    if (is_shared_gres(line->name)) return node.add(finding, line->line);
    Rewrite rewrite{line->line, {}};
    if (!new_files.empty())
      rewrite.replacement = {line->line.without("Count").with({{"File", compress_hosts(new_files)}})};
    return node.add_with_rewrites(finding, {rewrite});
  }
}

void check_autodetect(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  const unsigned release = node.release.version;
  const Line& line = configured.autodetect_line;
  const std::string value = configured.written_autodetect();
  for (const Line& other : configured.gres_conf) {
    if (!other.starts_with("NodeName") || !other.find("AutoDetect")) continue;
    if (autodetect_choice(*other.find("AutoDetect"), release) == autodetect_choice(value, release)) continue;
    const std::string cause =
        message("AutoDetect= differs between lines {} and {}", other.number, line.number);
    return node.add(rejection(cause, take_out("one of them")), line);
  }
  // If gres.conf lists the GPUs' files, the node works without AutoDetect.
  const bool is_needed =
      configured.declares_gpus() && std::ranges::count(configured.gres, "gpu", &GresLine::name) == 0;

  if (autodetect_choice(value, release).empty()) {
    Finding finding{
        Code::bad_value,
        message("Slurm {} has no AutoDetect={}, so it detects no GPU", series_text(release), value),
        message("name a library that it has, or list the GPUs as 'pinfold map --gres' shows"),
        error_if(is_needed)};
    const auto right = nearest_term(Vocabulary::autodetect_values, value, release);
    if (right) finding.remedy = Setting{"AutoDetect", *right};
    // No edit for a node that works without AutoDetect, since the detected GPUs might contradict its lines.
    if (!right || !is_needed) return node.add(finding, line);
    return node.add(finding, line, {set_on_line(line, {"AutoDetect", *right})});
  }
  const HostFacts& facts = node.facts;
  const bool names_a_plugin = configured.autodetect != "full" &&
                              node.release_has(Vocabulary::autodetect_values, configured.autodetect);
  if (!is_needed || !names_a_plugin || !facts.plugins) return;
  const bool has_detected = facts.detected && facts.detected->from_slurmd && !facts.detected->devices.empty();
  if (has_detected || std::ranges::count(*facts.plugins, "gpu/" + configured.autodetect) > 0) return;
  node.add({Code::unknown_plugin,
            message("this Slurm lacks the plugin gpu/{}, so AutoDetect finds no GPU and the node is invalid",
                    configured.autodetect),
            message("install that plugin, or list the GPUs in gres.conf")},
           line);
}

}  // namespace

GresLines lines_named(const ConfiguredNode& configured, const std::string& name) {
  GresLines lines;
  for (const GresLine& line : configured.all_gres) {
    if (line.name == name) lines.push_back(&line);
  }
  return lines;
}

void check_gres_lines(CheckContext& node) {
  const ConfiguredNode& configured = node.configured;
  if (!configured.slurm.has("GresTypes")) return;
  check_autodetect(node);
  for (const GresLine& line : configured.all_gres) check_alone(node, line);
  check_flags(node);
  for (const std::string& name : configured.slurm.items("GresTypes")) {
    const GresLines lines = lines_named(configured, name);
    if (node.has_error(Code::gres_rejected)) return;
    if (!lines.empty() && check_types_and_files(node, lines)) check_repeats(node, lines);
  }
}

}  // namespace pinfold
