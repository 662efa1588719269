#include <gpuseat/cpu_set.hpp>

#include <algorithm>
#include <bit>

#include "base/cpu_text.hpp"
#include "base/findings.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace gpuseat {
namespace {
constexpr int word_bits = 64;
}

CpuSet CpuSet::parse(std::string_view list) {
  if (auto cpus = parse_cpu_list(list)) return *cpus;
  throw usage_error(
      fmt::format("{} is not a CPU list.", excerpt(list)),
      fmt::format("Write numbers below {} and ascending ranges, as in 0-7,64-71.", limits::cpus));
}

void CpuSet::insert(int cpu) {
  if (cpu < 0 || cpu >= limits::cpus) {
    throw usage_error(fmt::format("CPU {} is out of range.", cpu),
                      fmt::format("Use a number from 0 to {}.", limits::cpus - 1));
  }
  const auto word = static_cast<std::size_t>(cpu / word_bits);
  if (word >= words_.size()) words_.resize(word + 1);
  words_[word] |= std::uint64_t{1} << (cpu % word_bits);
}

bool CpuSet::contains(int cpu) const {
  const auto word = static_cast<std::size_t>(cpu / word_bits);
  return cpu >= 0 && word < words_.size() && (words_[word] >> (cpu % word_bits) & 1U) != 0;
}

bool CpuSet::includes(const CpuSet& other) const {
  return other.words_.size() <= words_.size() &&
         std::equal(other.words_.begin(), other.words_.end(), words_.begin(),
                    [](auto theirs, auto ours) { return (theirs & ~ours) == 0; });
}

bool CpuSet::intersects(const CpuSet& other) const {
  for (std::size_t i = 0; i < std::min(words_.size(), other.words_.size()); ++i) {
    if ((words_[i] & other.words_[i]) != 0) return true;
  }
  return false;
}

int CpuSet::size() const {
  int count = 0;
  for (const auto word : words_) count += std::popcount(word);
  return count;
}

int CpuSet::first() const {
  for (std::size_t i = 0; i < words_.size(); ++i) {
    if (words_[i] != 0) return static_cast<int>(i) * word_bits + std::countr_zero(words_[i]);
  }
  return -1;
}

std::vector<int> CpuSet::to_vector() const {
  std::vector<int> cpus;
  for (std::size_t i = 0; i < words_.size(); ++i) {
    for (auto rest = words_[i]; rest != 0; rest &= rest - 1) {
      cpus.push_back(static_cast<int>(i) * word_bits + std::countr_zero(rest));
    }
  }
  return cpus;
}

std::string CpuSet::to_string() const { return ranges_text(to_vector()); }

CpuSet& CpuSet::operator|=(const CpuSet& other) {
  words_.resize(std::max(words_.size(), other.words_.size()));
  for (std::size_t i = 0; i < other.words_.size(); ++i) words_[i] |= other.words_[i];
  return *this;
}

CpuSet CpuSet::operator&(const CpuSet& other) const {
  CpuSet both;
  both.words_.resize(std::min(words_.size(), other.words_.size()));
  for (std::size_t i = 0; i < both.words_.size(); ++i) both.words_[i] = words_[i] & other.words_[i];
  while (!both.words_.empty() && both.words_.back() == 0) both.words_.pop_back();
  return both;
}

}  // namespace gpuseat
