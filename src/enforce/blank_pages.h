// libcgroup's start writes zeros over half a megabyte or more of its own tables, and each fork of a task
// then has to map those pages. Handing them back changes no byte: they read as zeros either way.
#pragma once

#include <span>

namespace pinfold {

// The whole pages of libcgroup's zero-initialised data.
std::span<char> libcgroup_tables();

// For whole pages of private, anonymous memory that no other thread is writing.
void release_blank_pages(std::span<char> memory);

}  // namespace pinfold
