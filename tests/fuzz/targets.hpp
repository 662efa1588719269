// Each fuzz target exercises one family of parsers. It accepts any bytes, and must neither crash
// nor throw. `make fuzz` runs the targets under libFuzzer, and the unit tests run them on the
// inputs in tests/fuzz/corpus.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gpuseat::testing {

const std::map<std::string, void (*)(std::string_view)>& fuzz_targets();

}  // namespace gpuseat::testing
