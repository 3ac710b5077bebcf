#include "task_meeting.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>

#include "system/affinity.h"

namespace pinfold {
namespace {

constexpr std::chrono::seconds kLongestWait{5};
// A task that stops waiting puts this in place of the count, so that a late task does not plan alone.
constexpr std::uint64_t kCalledOff = std::uint64_t{1} << 32U;

}  // namespace

TaskMeeting::TaskMeeting(unsigned tasks, std::size_t devices) : tasks_(tasks), devices_(devices) {
  void* memory = mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw Error("cannot share memory with the tasks: {}", errno_text(errno));
  arrived_ = new (memory) std::atomic<std::uint64_t>(0);
}

TaskMeeting::~TaskMeeting() { munmap(arrived_, size()); }

std::size_t TaskMeeting::size() const { return sizeof *arrived_ + tasks_ * (sizeof(KernelMask) + devices_); }

unsigned char* TaskMeeting::row_of(unsigned task) const {
  return reinterpret_cast<unsigned char*>(arrived_ + 1) + task * (sizeof(KernelMask) + devices_);
}

std::vector<TaskBinding> TaskMeeting::exchange(unsigned task, const TaskBinding& own) {
  KernelMask mask = to_kernel_mask(own.cpus);
  std::memcpy(row_of(task), mask.data(), sizeof mask);
  std::ranges::copy(own.devices, row_of(task) + sizeof mask);

  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  std::uint64_t count = ++*arrived_;
  for (; count < tasks_; count = *arrived_) {
    if (std::chrono::steady_clock::now() > deadline) arrived_->compare_exchange_strong(count, kCalledOff);
    usleep(1000);
  }
  if (count != tasks_) throw Error("they did not all start within {} seconds", kLongestWait.count());

  std::vector<TaskBinding> all;
  for (unsigned each = 0; each < tasks_; ++each) {
    std::memcpy(mask.data(), row_of(each), sizeof mask);
    const unsigned char* devices = row_of(each) + sizeof mask;
    all.push_back({to_cpus(mask), Grants(devices, devices + devices_)});
  }
  return all;
}

}  // namespace pinfold
