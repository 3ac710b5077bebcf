#include "command/slurmconf/conf_file.h"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"

namespace pinfold {
namespace {

// Appends a line of the file, without its comment and escapes. True if a backslash continues the line.
bool append_line(std::string& joined, std::string_view text) {
  for (std::size_t at = 0; at < text.size() && text[at] != '#'; ++at) {
    if (text[at] == '\\') {
      const std::size_t next = text.find_first_not_of(kBlanks, at + 1);
      if (next == std::string_view::npos) return true;
      const bool comment_follows = next > at + 1 && text[next] == '#';
      if (comment_follows) return true;
      ++at;
    }
    joined += text[at];
  }
  return false;
}

void check_encoding(std::string_view content) {
  const bool has_newline = content.find('\n') != std::string_view::npos;
  const bool has_lone_returns = !has_newline && content.find('\r') < content.size() - 1;
  const bool has_nul = content.find('\0') != std::string_view::npos;
  if (has_lone_returns || has_nul || content.starts_with("\xef\xbb\xbf")) {
    throw Error(
        "the file has a byte order mark, NUL bytes or lines that end in CR alone, which Slurm cannot read: "
        "save it as plain UTF-8");
  }
}

// The three no-break spaces and the zero-width space.
bool has_odd_space(std::string_view text) {
  const auto is_there = [&](std::string_view space) { return text.find(space) != std::string_view::npos; };
  return is_there("\u00a0") || is_there("\u2007") || is_there("\u200b") || is_there("\u202f");
}

class ConfigReader {
 public:
  ConfigReader(ConfigFiles& files, std::string top, std::string& cluster_name,
               const std::function<void(const Line&)>& visit)
      : files_(files), top_(std::move(top)), cluster_name_(cluster_name), visit_(visit) {}

  std::string_view open(const std::string& path) {
    if (std::ranges::find(open_, path) != open_.end()) throw Error("{} includes itself", path);
    if (open_.size() > kDeepestInclude) {
      throw Error("Include is nested deeper than the limit of {}", kDeepestInclude);
    }
    if (++opened_ > kMostIncludes) {
      throw Error("there are more than the limit of {} Include lines", kMostIncludes);
    }
    const std::string* content = files_.find(path);
    if (content == nullptr && files_.paths_from_elsewhere().contains(path)) {
      throw Error("cannot open {}: {}. For a checkout, see --include-root", path, errno_text(ENOENT));
    }
    if (content == nullptr) throw Error("cannot open {}: {}", path, errno_text(ENOENT));
    bytes_ += content->size();
    if (bytes_ > kLargestConfig) {
      throw Error("the config is larger than the limit of {} MiB", kLargestConfig >> 20);
    }
    return *content;
  }

  Line read(const std::string& path, std::string_view rest) {
    Line line{path, 1, {}};
    line.blame([&] { check_encoding(rest); });
    open_.push_back(path);
    std::size_t next = 1;
    std::string joined;
    while (!rest.empty()) {
      line.number = next;
      line.has_odd_space = false;
      joined.clear();
      for (bool continued = true; continued && !rest.empty(); ++next) {
        const std::size_t end = std::min(rest.find('\n'), rest.size());
        if (joined.size() + end > kLongestLine) {
          line.reject(Error("the line is longer than the limit of 1 MiB"));
        }
        continued = append_line(joined, rest.substr(0, end));
        rest.remove_prefix(std::min(end + 1, rest.size()));
      }
      line.continuations = next - line.number - 1;
      handle(line, joined);
    }
    open_.pop_back();
    return {path, next, {}};
  }

 private:
  void handle(Line& line, std::string_view text) {
    line.has_odd_space = has_odd_space(text);
    constexpr std::size_t kIncludeSize = std::string_view("include").size();
    if (text.size() > kIncludeSize && same_ignoring_case(text.substr(0, kIncludeSize), "include") &&
        is_blank(text[kIncludeSize])) {
      const std::string path = line.blame([&] { return included_path(trim(text.substr(kIncludeSize))); });
      read(path, line.blame([&] { return open(path); }));
      return;
    }
    line.settings = line.blame([&] { return parse_settings(text); });
    if (line.settings.empty()) return;
    settings_ += line.settings.size();
    if (settings_ > kMostSettings) {
      line.reject(Error("there are more than the limit of {} settings", kMostSettings));
    }
    if (const auto name = line.find("ClusterName")) cluster_name_ = lower(*name);
    visit_(line);
  }

  // Slurm resolves a relative path from the directory of slurm.conf, whichever file has the Include. A ".."
  // is left for the kernel to resolve, since that directory may be a symbolic link.
  std::string included_path(std::string_view name) const {
    if (name.empty() || std::ranges::any_of(name, is_blank) || name.find('*') != std::string_view::npos) {
      throw Error("Include takes one file name, without blanks or wildcards");
    }
    if (name.starts_with("./")) name.remove_prefix(std::min(name.find_first_not_of('/', 1), name.size()));
    std::string path(name);
    if (const std::size_t at = path.find("%c"); at != std::string::npos) path.replace(at, 2, cluster_name_);
    return path.starts_with('/') ? files_.actual_path(path, top_) : path_beside(top_, path);
  }

  ConfigFiles& files_;
  std::string top_;
  std::string& cluster_name_;
  const std::function<void(const Line&)>& visit_;
  std::vector<std::string> open_;  // the files being read, outermost first
  std::size_t opened_ = 0;
  std::size_t bytes_ = 0;
  std::size_t settings_ = 0;
};

}  // namespace

const std::string* ConfigFiles::find(const std::string& path) {
  auto known = contents_.find(path);
  // Some captures list an included file under its normalised path, without "." and "..".
  if (known == contents_.end() && !from_disk_) {
    known = contents_.find(std::filesystem::path(path).lexically_normal());
  }
  if (known != contents_.end()) return &known->second;
  if (!from_disk_) return nullptr;
  std::error_code error;
  if (std::filesystem::is_fifo(path, error))
    throw Error("{} is a pipe: save it as a file, with gres.conf and cgroup.conf beside slurm.conf", path);
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  if (error == std::errc::no_such_file_or_directory) return nullptr;
  if (error) throw Error("cannot open {}: {}", path, error.message());
  std::string content = read_file(real, kLargestConfig);
  return &(contents_[path] = std::move(content));
}

std::vector<std::string> ConfigFiles::matching(const std::string& pattern) const {
  std::vector<std::string> paths;
  if (from_disk_) {
    glob_t found{};
    if (glob(pattern.c_str(), 0, nullptr, &found) == 0)
      paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    return paths;
  }
  for (const auto& [path, content] : contents_) {
    if (fnmatch(pattern.c_str(), path.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0) paths.push_back(path);
  }
  return paths;
}

ConfigFiles ConfigFiles::with_edits(std::vector<Edit> edits) const {
  ConfigFiles edited = *this;
  std::ranges::sort(edits, std::greater(), &Edit::line);  // last first, so that line numbers stay valid
  std::map<std::string, std::vector<std::string_view>> lines_of_file;
  for (const Edit& edit : edits) {
    const auto [file, is_new] = lines_of_file.try_emplace(edit.file);
    std::vector<std::string_view>& lines = file->second;
    const std::string* content = edited.find(edit.file);
    if (is_new && content != nullptr) lines = lines_of(*content);
    const auto at = [&](std::size_t count) {
      return lines.begin() + static_cast<std::ptrdiff_t>(std::min(count, lines.size()));
    };
    lines.insert(lines.erase(at(edit.line - 1), at(edit.last_line)), edit.corrected_lines.begin(),
                 edit.corrected_lines.end());
  }
  for (const auto& [file, lines] : lines_of_file) edited.contents_[file] = join(lines, "\n") + "\n";
  return edited;
}

void ConfigFiles::move_directory(const std::string& installed, const std::string& actual) {
  const std::filesystem::path from = std::filesystem::path(installed).lexically_normal();
  moved_[from / ""] = std::filesystem::path(actual) / "";
}

// The map is searched backwards, so that the deepest matching directory wins.
std::string ConfigFiles::moved_path(const std::string& included) const {
  const std::string path = std::filesystem::path(included).lexically_normal();
  const auto moved = std::find_if(moved_.rbegin(), moved_.rend(),
                                  [&](const auto& directory) { return path.starts_with(directory.first); });
  if (moved != moved_.rend()) return moved->second + path.substr(moved->first.size());
  return included;
}

std::string ConfigFiles::actual_path(const std::string& included, const std::string& top) {
  if (std::string moved = moved_path(included); moved != included) return moved;
  const std::string path = std::filesystem::path(included).lexically_normal();
  const std::string home = path_beside(std::filesystem::absolute(top).lexically_normal(), "");
  if (from_disk_ && !path.starts_with(home)) from_elsewhere_.insert(included);
  return included;
}

std::vector<std::string_view> lines_of(std::string_view content) {
  std::vector<std::string_view> lines;
  while (!content.empty()) {
    lines.push_back(content.substr(0, content.find('\n')));
    content.remove_prefix(std::min(lines.back().size() + 1, content.size()));
  }
  return lines;
}

std::string path_beside(const std::string& path, const std::string& name) {
  return std::filesystem::path(path).replace_filename(name);
}

Line read_config(ConfigFiles& files, const std::string& path, std::string& cluster_name,
                 const std::function<void(const Line&)>& visit) {
  ConfigReader reader(files, path, cluster_name, visit);
  return reader.read(path, reader.open(path));
}

}  // namespace pinfold
