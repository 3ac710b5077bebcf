// A temporary directory for made-up files.
#pragma once

#include <cstdlib>
#include <filesystem>

#include "base/files.h"

namespace pinfold {

class ScratchTree {
 public:
  ScratchTree() : root_(std::filesystem::temp_directory_path() / "pinfold-XXXXXX") {
    if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("mkdtemp");
  }
  ~ScratchTree() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }
  ScratchTree(const ScratchTree&) = delete;
  ScratchTree& operator=(const ScratchTree&) = delete;

  const std::string& root() const { return root_; }
  void file(const std::string& path, std::string_view content) const {
    std::filesystem::create_directories(parent_of(root_ + path));
    replace_file(root_ + path, content);
  }
  void link(const std::string& path, const std::string& target) const {
    std::filesystem::create_directories(parent_of(root_ + path));
    std::filesystem::create_directories(root_ + target);
    std::filesystem::create_symlink(root_ + target, root_ + path);
  }

 private:
  std::string root_;
};

}  // namespace pinfold
