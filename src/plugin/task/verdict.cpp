#include "plugin/task/verdict.h"

#include <sys/mman.h>

#include <algorithm>

namespace pinfold {

Verdict::Verdict(unsigned tasks, std::size_t devices) : tasks_(tasks), devices_(devices) {
  void* memory = mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  shared_ = new (memory) Shared{};
}

Verdict::~Verdict() { munmap(shared_, size()); }

void Verdict::approve(const StepPlan& plan) {
  for (unsigned task = 0; task < tasks_; ++task) {
    const Grants& grants = plan.task_fences.at(plan.tasks.at(task).fence).grants;
    if (grants.size() != devices_) throw Error("the step has no fence");
    std::ranges::copy(grants, grants_of(task));
  }
  shared_->approved = true;
}

void Verdict::refuse(std::string_view reason) {
  if (shared_->reason.front() == '\0') reason.copy(shared_->reason.data(), shared_->reason.size() - 1);
}

}  // namespace pinfold
