#include "command/slurmconf/conf_file.h"

#include <strings.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"

namespace pinfold {
namespace {

constexpr std::string_view kBlank = " \t\r\n\v\f";

void skip_blanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
}

std::string_view take_while(std::string_view& text, const auto& wanted) {
  const auto size = static_cast<std::size_t>(std::ranges::find_if_not(text, wanted) - text.begin());
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(size);
  return taken;
}

bool is_blank(char letter) { return kBlank.find(letter) != std::string_view::npos; }

std::string_view take_value(std::string_view& text) {
  if (const std::size_t end = text.find('"', 1); text.starts_with('"') && end != std::string_view::npos &&
                                                 (end + 1 == text.size() || is_blank(text[end + 1]))) {
    const std::string_view value = text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    return value;
  }
  return take_while(text, [](char letter) { return !is_blank(letter); });
}

// Adds a physical line without its comment and escapes. True if it ends in a backslash.
bool append_line(std::string& logical, std::string_view physical) {
  for (std::size_t at = 0; at < physical.size() && physical[at] != '#'; ++at) {
    if (physical[at] == '\\') {
      const std::size_t next = physical.find_first_not_of(kBlank, at + 1);
      if (next == std::string_view::npos || (next > at + 1 && physical[next] == '#')) return true;
      ++at;
    }
    logical += physical[at];
  }
  return false;
}

bool same_meaning(std::string_view left, std::string_view right, bool in_gres_line) {
  const auto plain = [&](std::string_view key) -> std::string_view {
    if (same_word(key, "Procs")) return "CPUs";
    if (same_word(key, "Sockets")) return "SocketsPerBoard";
    if (same_word(key, "Files")) return "File";
    return in_gres_line && same_word(key, "CPUs") ? "Cores" : key;
  };
  return same_word(plain(left), plain(right));
}

class ConfigReader {
 public:
  ConfigReader(ConfigFiles& files, const std::string& top, std::string& cluster,
               const std::function<void(const Line&)>& visit)
      : files_(files),
        directory_(std::filesystem::path(top).parent_path()),
        cluster_(cluster),
        visit_(visit) {}

  std::size_t read(const std::string& path, const Line* from) {
    std::string_view rest = from == nullptr ? open(path) : from->blame([&] { return open(path); });
    Line line{path, 1, {}};
    line.blame([&] { check_encoding(rest); });
    open_.push_back(path);
    std::size_t next = 1;
    std::string logical;
    while (!rest.empty()) {
      line.number = next;
      logical.clear();
      for (bool continued = true; continued && !rest.empty(); ++next) {
        const std::size_t end = std::min(rest.find('\n'), rest.size());
        if (logical.size() + end > kLongestLine) {
          line.blame([] { throw Error("the line is longer than the limit of 1 MiB"); });
        }
        continued = append_line(logical, rest.substr(0, end));
        rest.remove_prefix(std::min(end + 1, rest.size()));
      }
      handle(line, logical);
    }
    open_.pop_back();
    return next;
  }

 private:
  std::string_view open(const std::string& path) {
    if (std::ranges::find(open_, path) != open_.end()) throw Error("{} includes itself", path);
    if (open_.size() > kDeepestInclude) {
      throw Error("Include is nested deeper than the limit of {}", kDeepestInclude);
    }
    if (++opened_ > kMostIncludes) {
      throw Error("there are more than the limit of {} Include lines", kMostIncludes);
    }
    const std::string* content = files_.find(path);
    if (content == nullptr) throw Error("cannot open {}: {}", path, errno_text(ENOENT));
    bytes_ += content->size();
    if (bytes_ > kLargestConfig) {
      throw Error("{} is larger than the limit of {} MiB", "the config", kLargestConfig >> 20);
    }
    return *content;
  }

  static void check_encoding(std::string_view content) {
    const bool lone_returns =
        content.find('\r') < content.size() - 1 && content.find('\n') == std::string_view::npos;
    if (lone_returns || content.starts_with("\xef\xbb\xbf") || content.find('\0') != std::string_view::npos) {
      throw Error(
          "the file has a byte order mark, NUL bytes or lines that end in CR alone, which Slurm cannot read: "
          "save it as plain UTF-8");
    }
  }

  void handle(Line& line, std::string_view text) {
    constexpr std::size_t kWord = std::string_view("include").size();
    if (text.size() > kWord && same_word(text.substr(0, kWord), "include") && is_blank(text[kWord])) {
      read(line.blame([&] { return included_path(trim(text.substr(kWord))); }), &line);
      return;
    }
    line.settings = line.blame([&] { return parse_settings(text); });
    if (line.settings.empty()) return;
    if (const auto name = line.find("ClusterName")) cluster_ = lower(*name);
    visit_(line);
  }

  // Slurm looks for a relative path beside slurm.conf, whichever file names it.
  std::string included_path(std::string_view name) const {
    if (name.empty() || std::ranges::any_of(name, is_blank) || name.find('*') != std::string_view::npos) {
      throw Error("Include takes one file name, without blanks or wildcards");
    }
    std::string path(name);
    if (const std::size_t at = path.find("%c"); at != std::string::npos) path.replace(at, 2, cluster_);
    return (directory_ / path).lexically_normal();
  }

  ConfigFiles& files_;
  std::filesystem::path directory_;
  std::string& cluster_;
  const std::function<void(const Line&)>& visit_;
  std::vector<std::string> open_;
  std::size_t opened_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

std::string lower(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(),
                         [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
  return lowered;
}

bool is_any(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view each) { return same_word(word, each); });
}

bool same_word(std::string_view left, std::string_view right) {
  return left.size() == right.size() && strncasecmp(left.data(), right.data(), left.size()) == 0;
}

std::vector<Setting> parse_settings(std::string_view text) {
  std::vector<Setting> settings;
  for (skip_blanks(text); !text.empty(); skip_blanks(text)) {
    const std::string_view start = trim(text).substr(0, 40);
    const std::string_view key = take_while(text, [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
    });
    skip_blanks(text);
    if (text.size() > 1 && std::string_view("-*+/").find(text[0]) != std::string_view::npos) {
      text.remove_prefix(1);
    }
    if (key.empty() || !text.starts_with('=')) throw Error("expected Key=value at '{}'", start);
    text.remove_prefix(1);
    skip_blanks(text);
    if (text.empty()) throw Error("{} has no value", key);
    settings.push_back({std::string(key), std::string(take_value(text))});
  }
  return settings;
}

std::optional<std::string> Line::find(std::string_view key) const {
  const auto last = std::find_if(settings.rbegin(), settings.rend(),
                                 [&](const Setting& setting) { return same_word(setting.key, key); });
  return last == settings.rend() ? std::nullopt : std::optional(last->value);
}

std::string Line::text(const std::vector<Setting>& changes) const {
  const bool in_gres_line = find("Name").has_value();
  std::vector<Setting> merged = settings;
  for (const Setting& change : changes) {
    const auto replaced = [&](const Setting& setting) {
      return same_meaning(setting.key, change.key, in_gres_line);
    };
    const auto at = std::ranges::find_if(merged, replaced) - merged.begin();
    std::erase_if(merged, replaced);
    merged.insert(merged.begin() + at, change);
  }
  std::string text;
  for (const auto& [key, value] : merged) {
    const char* quote = value.empty() || std::ranges::any_of(value, is_blank) ? "\"" : "";
    text += formatted("{}{}={}", text.empty() ? "" : " ", key, quote);
    for (const char letter : value) {
      text += letter == '#' || letter == '\\' ? std::string{'\\', letter} : std::string{letter};
    }
    text += quote;
  }
  return text;
}

const std::string* ConfigFiles::find(const std::string& path) {
  if (const auto known = contents_.find(path); known != contents_.end()) return &known->second;
  if (!from_disk_) return nullptr;
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  if (error == std::errc::no_such_file_or_directory) return nullptr;
  if (error) throw Error("cannot open {}: {}", path, error.message());
  return &(contents_[path] = read_file(real, kLargestConfig));
}

std::size_t read_config(ConfigFiles& files, const std::string& path, std::string& cluster,
                        const std::function<void(const Line&)>& visit) {
  return ConfigReader(files, path, cluster, visit).read(path, nullptr);
}

}  // namespace pinfold
