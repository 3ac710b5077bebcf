#include "plugin/task/verdict.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

namespace pinfold {

Verdict::Verdict(unsigned tasks, std::size_t devices) : tasks_(tasks), devices_(devices) {
  void* memory = mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  shared_ = new (memory) Shared{};
}

Verdict::~Verdict() { munmap(shared_, size()); }

void Verdict::mark_fenced(unsigned task, const Grants& grants) {
  if (task >= tasks_ || grants.size() != devices_) throw std::out_of_range("verdict");
  std::ranges::copy(grants, grants_of(task));
  ++shared_->fenced;
}

void Verdict::refuse(std::string_view reason) {
  if (shared_->reason.front() == '\0') reason.copy(shared_->reason.data(), shared_->reason.size() - 1);
}

}  // namespace pinfold
