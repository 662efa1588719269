// This file is libFuzzer's entry point. The variable FUZZ_TARGET selects the function to fuzz.
#include <cstdint>
#include <cstdlib>

#include "targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const char* name = std::getenv("FUZZ_TARGET");
  gpuseat::testing::fuzz_targets().at(name != nullptr ? name : "")(
      {reinterpret_cast<const char*>(data), size});
  return 0;
}
