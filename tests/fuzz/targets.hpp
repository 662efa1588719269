// One function for each family of parsers. Each takes any bytes, and must neither crash nor throw.
// libFuzzer drives them (make fuzz), and the unit tests replay tests/fuzz/corpus.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace gpuseat::testing {

const std::map<std::string, void (*)(std::string_view)>& fuzz_targets();

}  // namespace gpuseat::testing
