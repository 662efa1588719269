// A card's health, as its driver tells it. What the driver does not tell is left out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.hpp"

namespace gpuseat {

struct HealthReadings {
  std::optional<std::uint64_t> memory_errors;  ///< uncorrectable, since the driver was loaded
  bool repair_pending = false;                 ///< bad memory is swapped out at the next reset
  bool repair_failed = false;
  std::string recovery;  ///< what the driver asks for: "reset" or "reboot"
  /// Why the card holds its clocks down, besides being idle or at its power limit.
  std::vector<std::string> slowdowns;
  std::optional<int> watts_limit;
  std::optional<int> default_watts_limit;
  std::optional<std::uint64_t> link_replays;
  std::optional<int> clock_mhz;
  std::optional<int> top_clock_mhz;
  std::string firmware;

  /// Whether a job's results on this card could not be trusted.
  [[nodiscard]] bool is_faulty() const {
    return memory_errors > 0U || repair_pending || repair_failed || !recovery.empty();
  }
};

void fields(Of<HealthReadings> /*tag*/, auto field) {
  field("memory_errors", &HealthReadings::memory_errors);
  field("repair_pending", &HealthReadings::repair_pending);
  field("repair_failed", &HealthReadings::repair_failed);
  field("recovery", &HealthReadings::recovery);
  field("slowdowns", &HealthReadings::slowdowns);
  field("watts_limit", &HealthReadings::watts_limit);
  field("default_watts_limit", &HealthReadings::default_watts_limit);
  field("link_replays", &HealthReadings::link_replays);
  field("clock_mhz", &HealthReadings::clock_mhz);
  field("top_clock_mhz", &HealthReadings::top_clock_mhz);
  field("firmware", &HealthReadings::firmware);
}

}  // namespace gpuseat
