/// @file
/// Declares CpuSet, a set of CPU numbers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <gpuseat/export.h>

namespace gpuseat {

/// A CpuSet is a set of hardware threads, numbered as the kernel and `taskset` number them.
/// A new set is empty, and it can hold the numbers from 0 to 32767.
class GPUSEAT_API CpuSet {
 public:
  /// Returns the set that a list such as "0-7,64-71" describes.
  /// An empty list describes the empty set.
  /// @throws Error The code is `bad-usage` if the list is malformed, or has a number above 32767.
  static CpuSet parse(std::string_view list);

  /// Adds `cpu` to the set.
  /// @throws Error The code is `bad-usage` if `cpu` is negative or above 32767.
  void insert(int cpu);
  /// Returns whether `cpu` is in the set. A number that is out of range is never in the set.
  [[nodiscard]] bool contains(int cpu) const;
  /// Returns whether every CPU of `other` is in this set, which is true if `other` is empty.
  [[nodiscard]] bool includes(const CpuSet& other) const;
  /// Returns whether this set and `other` have a CPU in common.
  [[nodiscard]] bool intersects(const CpuSet& other) const;
  /// Returns whether the set has no CPUs.
  [[nodiscard]] bool empty() const { return words_.empty(); }
  /// Returns the number of CPUs in the set.
  [[nodiscard]] int size() const;
  /// Returns the lowest CPU number in the set, or -1 if the set is empty.
  [[nodiscard]] int first() const;
  /// Returns the CPU numbers in ascending order.
  [[nodiscard]] std::vector<int> to_vector() const;
  /// Returns the set as a list that parse() accepts, such as "0-7,64-71".
  /// The list of the empty set is the empty string.
  [[nodiscard]] std::string to_string() const;

  /// Adds every CPU of `other` to this set, and returns this set.
  CpuSet& operator|=(const CpuSet& other);
  /// Returns the CPUs that are in both sets.
  [[nodiscard]] CpuSet operator&(const CpuSet& other) const;
  /// Returns whether the two sets have the same CPUs.
  bool operator==(const CpuSet& other) const { return words_ == other.words_; }
  /// Returns whether the two sets differ in any CPU.
  bool operator!=(const CpuSet& other) const { return words_ != other.words_; }
  /// Compares two sets in an arbitrary total order, so that a set can be the key of a map.
  /// To test for a subset, use includes().
  bool operator<(const CpuSet& other) const { return words_ < other.words_; }

 private:
  // This bitmap never ends in a zero word, so equal sets have equal vectors.
  std::vector<std::uint64_t> words_;
};

}  // namespace gpuseat
