// Files that several processes write at once.
#include "system/counters.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

namespace pinfold {
namespace {

constexpr unsigned kWriters = 4;

// Returns how many of them failed.
unsigned in_several_processes(const auto& work) {
  std::vector<pid_t> children;
  for (unsigned writer = 0; writer < kWriters; ++writer) {
    const pid_t child = fork();
    if (child == 0) _exit(work(writer) ? 0 : 1);
    children.push_back(child);
  }
  unsigned failed = 0;
  for (const pid_t child : children) {
    int status = 1;
    waitpid(child, &status, 0);
    if (status != 0) ++failed;
  }
  return failed;
}

TEST(SharedFiles, CountersLoseNoUpdate) {
  const ScratchTree spool;
  const std::string path = counters_path(spool.root(), "n1");
  const auto add = [&] { add_to_counters(path, {{kStepsPlaced, 1}, {"tasks_cache", 3}}); };
  in_several_processes([&](unsigned) {
    // On a busy machine a writer may give up, which it then says.
    for (unsigned added = 0, tried = 0; added < 100 && tried < 1000; ++tried) {
      if (error_of(add).empty()) ++added;
    }
    return true;
  });
  EXPECT_EQ(read_counters(path), (Counters{{kStepsPlaced, 400}, {"tasks_cache", 1200}}));
}

TEST(SharedFiles, AReplacedFileIsAlwaysWhole) {
  constexpr std::size_t kSize = 50000;
  const ScratchTree directory;
  const std::string path = directory.root() + "/pinfold.prom";
  const unsigned failed = in_several_processes([&](unsigned writer) {
    bool was_whole = true;
    const std::string error = error_of([&] {
      for (unsigned round = 0; round < 100; ++round) {
        replace_file(path, std::string(kSize, static_cast<char>('a' + writer)));
        was_whole = was_whole && read_file(path).size() == kSize;
      }
    });
    return was_whole && error.empty();
  });
  EXPECT_EQ(failed, 0);
  EXPECT_EQ(list_directory(directory.root()), std::vector<std::string>{"pinfold.prom"});
}

}  // namespace
}  // namespace pinfold
