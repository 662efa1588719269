// The example machines are fictional nodes, with which a user can try gpuseat without a GPU.
#pragma once

#include <span>
#include <string_view>

#include "model/machine.hpp"

namespace gpuseat {

struct Example {
  std::string_view name;
  std::string_view summary;
  /// `shape` is the CPU topology in hwloc's synthetic notation, down to the cores. It omits the
  /// hardware threads, of which each core has two.
  const char* shape;
  int cores;
  void (*add_devices)(Machine&);
};

std::span<const Example> examples();
/// Returns the example machine called `name`, or throws Error if there is none.
const Example& example_named(std::string_view name);

}  // namespace gpuseat
