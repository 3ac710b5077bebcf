#include "plugin/task/approval.h"

#include <sys/mman.h>

#include <algorithm>

namespace pinfold {

Approval::Approval(unsigned tasks, std::size_t devices) : tasks_(tasks), devices_(devices) {
  void* memory = mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  shared_ = new (memory) Shared{};
}

Approval::~Approval() { munmap(shared_, size()); }

void Approval::approve(const TaskFences& fences) {
  for (unsigned task = 0; task < tasks_; ++task) {
    const Grants& grants = fences[task].grants;
    if (grants.size() != devices_) throw Error("Slurm's list of devices changed during the launch");
    std::ranges::copy(grants, grants_of(task));
  }
  shared_->approved = true;
}

void Approval::refuse(std::string_view reason) {
  if (shared_->reason.front() == '\0') reason.copy(shared_->reason.data(), shared_->reason.size() - 1);
}

}  // namespace pinfold
