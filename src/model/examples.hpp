// Made-up machines, for trying gpuseat where there is no GPU.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/machine.hpp"

namespace gpuseat {

struct Example {
  std::string_view name;
  std::string_view summary;
  /// In hwloc's synthetic notation, down to the cores. Each core has two threads.
  const char* shape;
  int cores;
  void (*add_devices)(Machine&);
};

std::span<const Example> examples();
/// Throws if there is none of that name.
const Example& example_named(std::string_view name);

}  // namespace gpuseat
