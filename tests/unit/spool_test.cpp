// The files in the spool, which several processes write at once.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spool/core_file.h"
#include "spool/notes.h"
#include "spool/step_records.h"
#include "support.h"
#include "system/job_cgroups.h"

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
  const ScratchTree tree;
  const Spool spool{tree.root(), "n1"};
  const auto add = [&] { add_step_counts(spool, {.placed = 1, .tasks = {3}}); };
  in_several_processes([&](unsigned) {
    // On a busy machine a writer may give up, which it then says.
    for (unsigned added = 0, tried = 0; added < 100 && tried < 1000; ++tried) {
      if (error_of(add).empty()) ++added;
    }
    return true;
  });
  forget_job_memos(spool);
  EXPECT_EQ(read_step_counts(spool), (StepCounts{.placed = 400, .tasks = {1200}}));
}

TEST(SharedFiles, NotesOfOneTopicLeaveTheOthersAndHoldForOneOccasion) {
  const ScratchTree tree;
  const Spool spool{tree.root(), "n1"};
  const std::array topics{"a", "ab", "c", "d"};
  EXPECT_EQ(in_several_processes([&](unsigned writer) {
              return error_of([&] {
                       for (unsigned round = 1; round <= 20; ++round) {
                         write_notes(spool, topics.at(writer), "now",
                                     {{"round\t", std::to_string(round)}, {"empty", ""}});
                       }
                     })
                  .empty();
            }),
            0);
  for (const char* topic : topics) {
    EXPECT_EQ(read_notes(spool, topic, "now"), (Notes{{"round\\x09", "20"}, {"empty", ""}}));
    EXPECT_EQ(read_notes(spool, topic, "later"), Notes{});
  }
}

TEST(SharedFiles, AJobsMemoIsItsOwnAndAStoppedHolderStopsNoStep) {
  const ScratchTree tree;
  const Spool spool{tree.root(), "n1"};
  const auto visits = [&](std::uint32_t job) {
    return update_job_memo(spool, job, [](JobMemo& memo) { ++memo.line_hash; }).line_hash;
  };
  EXPECT_EQ(visits(7), 1);
  EXPECT_EQ(visits(8), 1);
  EXPECT_EQ(visits(7), 2);
  EXPECT_EQ(visits(7 + 65536), 1);
  forget_job_memos(spool);
  EXPECT_EQ(visits(8), 1);
  const File held(spool.path("steps"), O_RDWR);
  lock_range(held, 0, 0, {});
  EXPECT_EQ(visits(8), 1);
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

TEST(JobCgroups, PassForGoneOnlyWhereTheKernelSaysSo) {
  const ScratchTree tree;
  tree.file("/huge/cpuset.cpus", "");
  std::filesystem::resize_file(tree.root() + "/huge/cpuset.cpus", kLargestKernelFile + 1);
  EXPECT_TRUE(cpuset_of(tree.root() + "/gone").empty());
  EXPECT_TRUE(child_groups(tree.root() + "/gone").empty());
  errno = ENOENT;
  EXPECT_THROW(cpuset_of(tree.root() + "/huge"), Error);
  EXPECT_THROW(child_groups(tree.root() + "/huge/cpuset.cpus"), SystemError);
}

TEST(CoreFile, KeepsALedgerWholeAndTakesNoPartOfOne) {
  CoreLedger ledger{{CoreChoice::node, CoreChoice::socket, "a reason", cores("1-7")}};
  ledger.jobs = {{12, parse_pairs("0-2>4,7>3"), {false, true}, "/sys/fs/cgroup/a b/job_12"},
                 {13, parse_pairs("3>7"), {}, "/job_13"}};
  const std::string text = ledger_text(ledger);
  EXPECT_EQ(text,
            "pinfold-cores 1\nsetting node\nin-effect socket\nrestriction a reason\nmovable 1-7\ndoubt \n"
            "job 12 0-2>4,7>3 01 /sys/fs/cgroup/a b/job_12\njob 13 3>7 - /job_13\nend\n");
  EXPECT_EQ(parse_ledger(text), ledger);
  for (std::size_t size = 0; size < text.size(); ++size) EXPECT_FALSE(parse_ledger(text.substr(0, size)));
  for (const char* damaged :
       {"2\nmovable 0", "1\nmovable x", "1\njob 1 1-0>0 - /a", "1\njob 1 0>x - /a", "1\njob 1 /a"}) {
    EXPECT_FALSE(parse_ledger(formatted("pinfold-cores {}\nend\n", damaged))) << damaged;
  }
}

// Until it is restarted, the slurmd of release 0.2.0 writes this beside newer steps.
TEST(CoreFile, PassesOverWhatItDoesNotKnow) {
  const auto ledger = parse_ledger(
      "pinfold-cores 1\nsetting node\nin-effect node\nrestriction \nmovable 0-7\ndoubt \nmap 0-3>4,4-7>0\n"
      "job 12 0-2>4 01 0 /job_12\njob 13 3>7 - 77 \nend\n");
  const CorePolicy policy{CoreChoice::node, CoreChoice::node, "", cores("0-7")};
  EXPECT_EQ(ledger, (CoreLedger{policy, {{12, parse_pairs("0-2>4"), {false, true}, "/job_12"}}}));
}

}  // namespace
}  // namespace pinfold
