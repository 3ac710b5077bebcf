// The three ways to number a node's processors. They are distinct types, and only Machine converts.
#pragma once

#include <hwloc/bitmap.h>

#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace pinfold {

enum class Core : unsigned {};    // Slurm's abstract core: allocations, Cores= in gres.conf
enum class Thread : unsigned {};  // Slurm's abstract CPU: CpuSpecList=
enum class Cpu : unsigned {};     // the kernel's CPU: cpusets, affinity masks, lscpu, nvidia-smi

// Slurm counts CPUs in 16 bits.
inline constexpr unsigned kLargestId = 65535;

template <typename Id>
constexpr unsigned number(Id id) {
  return static_cast<unsigned>(id);
}

namespace detail {
struct FreeBitmap {
  void operator()(hwloc_bitmap_t bitmap) const { hwloc_bitmap_free(bitmap); }
};
using Bitmap = std::unique_ptr<hwloc_bitmap_s, FreeBitmap>;
Bitmap owned(hwloc_bitmap_t bitmap);
Bitmap parse_list(std::string_view list);
Bitmap parse_mask(std::string_view mask);
std::string print_list(hwloc_const_bitmap_t bitmap);
std::string print_mask(hwloc_const_bitmap_t bitmap);
}  // namespace detail

template <typename Id>
class IdSet {
 public:
  class Iterator {
   public:
    Iterator(hwloc_const_bitmap_t bits, int at) : bits_(bits), at_(at) {}
    Id operator*() const { return static_cast<Id>(at_); }
    void operator++() { at_ = hwloc_bitmap_next(bits_, at_); }
    bool operator==(const Iterator&) const = default;

   private:
    hwloc_const_bitmap_t bits_;
    int at_;
  };

  IdSet() : bits_(detail::owned(hwloc_bitmap_alloc())) {}
  explicit IdSet(hwloc_const_bitmap_t bits) : bits_(detail::owned(hwloc_bitmap_dup(bits))) {}
  IdSet(const IdSet& other) : IdSet(other.bits()) {}
  IdSet(IdSet&&) noexcept = default;
  IdSet& operator=(IdSet other) noexcept {
    std::swap(bits_, other.bits_);
    return *this;
  }
  ~IdSet() = default;

  // "0-3,8", and Slurm's "[0-3]" and "0-6:2". Throws Error on anything else.
  static IdSet parse(std::string_view list) { return IdSet(detail::parse_list(list)); }
  // "0x10f". Throws Error on anything else.
  static IdSet parse_mask(std::string_view mask) { return IdSet(detail::parse_mask(mask)); }
  static IdSet first(unsigned count) {
    IdSet set;
    if (count > 0) hwloc_bitmap_set_range(set.bits_.get(), 0, static_cast<int>(count) - 1);
    return set;
  }

  std::string list() const { return detail::print_list(bits()); }
  std::string mask() const { return detail::print_mask(bits()); }
  hwloc_const_bitmap_t bits() const { return bits_.get(); }

  bool empty() const { return hwloc_bitmap_iszero(bits()) != 0; }
  unsigned size() const { return static_cast<unsigned>(hwloc_bitmap_weight(bits())); }
  // One past the highest id.
  unsigned extent() const { return static_cast<unsigned>(hwloc_bitmap_last(bits()) + 1); }
  bool has(Id id) const { return hwloc_bitmap_isset(bits(), number(id)) != 0; }
  bool within(const IdSet& other) const { return hwloc_bitmap_isincluded(bits(), other.bits()) != 0; }
  bool meets(const IdSet& other) const { return hwloc_bitmap_intersects(bits(), other.bits()) != 0; }
  bool operator==(const IdSet& other) const { return hwloc_bitmap_isequal(bits(), other.bits()) != 0; }
  Iterator begin() const { return {bits(), hwloc_bitmap_first(bits())}; }
  Iterator end() const { return {bits(), -1}; }

  void add(Id id) { hwloc_bitmap_set(bits_.get(), number(id)); }
  IdSet& operator|=(const IdSet& other) { return combine(hwloc_bitmap_or, other); }
  IdSet& operator&=(const IdSet& other) { return combine(hwloc_bitmap_and, other); }
  IdSet& operator-=(const IdSet& other) { return combine(hwloc_bitmap_andnot, other); }
  friend IdSet operator|(IdSet left, const IdSet& right) { return std::move(left |= right); }
  friend IdSet operator&(IdSet left, const IdSet& right) { return std::move(left &= right); }
  friend IdSet operator-(IdSet left, const IdSet& right) { return std::move(left -= right); }

 private:
  explicit IdSet(detail::Bitmap bits) : bits_(std::move(bits)) {}

  IdSet& combine(int (*operation)(hwloc_bitmap_t, hwloc_const_bitmap_t, hwloc_const_bitmap_t),
                 const IdSet& other) {
    if (operation(bits_.get(), bits(), other.bits()) != 0) throw std::bad_alloc();
    return *this;
  }

  detail::Bitmap bits_;
};

using CoreSet = IdSet<Core>;
using ThreadSet = IdSet<Thread>;
using CpuSet = IdSet<Cpu>;

}  // namespace pinfold
