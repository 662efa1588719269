// Asks a real runtime, in a helper process, which GPUs it shows.
#pragma once

#include "model/view.hpp"
#include "os/subprocess.hpp"

namespace gpuseat {

/// A runtime that is being asked. Several can be under way at once.
class RuntimeProbe {
 public:
  RuntimeProbe(Helpers helpers, Vendor vendor);
  /// Waits, until the deadline at most.
  Answer answer();

 private:
  Helpers helpers_;
  std::unique_ptr<Subprocess> child_;
};

}  // namespace gpuseat
