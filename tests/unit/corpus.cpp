// This test replays the fuzzers' seed inputs, and the inputs with which the fuzzers found bugs.
#include <gtest/gtest.h>

#include <filesystem>

#include "../fuzz/targets.hpp"
#include "os/files.hpp"

namespace gpuseat::testing {
namespace {

TEST(Corpus, KeepsEveryTargetsPromises) {
  for (const auto& [name, target] : fuzz_targets()) {
    int inputs = 0;
    for (const auto& file : std::filesystem::directory_iterator(CORPUS "/" + name)) {
      SCOPED_TRACE(file.path());
      EXPECT_NO_THROW(target(Files().read(file.path()).text));
      ++inputs;
    }
    EXPECT_GT(inputs, 0);
  }
}

}  // namespace
}  // namespace gpuseat::testing
