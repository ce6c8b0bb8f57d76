#include <gtest/gtest.h>

#include <random>

#include "targets.hpp"

namespace voxray::testing {
namespace {

std::string mutated(std::string bytes, std::mt19937& random) {
  const std::vector<std::string> words{"nan", "inf", "-", "1e300", "1e-300", "0", "999999999999",    "\n",
                                       "\r",  ",",   ";", "\"",    "=",      "[", "\xFF\xFF\xFF\x7F"};
  for (unsigned edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = random() % bytes.size(), length = random() % 8;
    const std::string& word = words[random() % words.size()];
    switch (random() % 6) {
      case 0: bytes.resize(at); break;
      case 1: bytes.erase(at, length); break;
      case 2: bytes.insert(at, bytes.substr(random() % bytes.size(), 8 * length)); break;
      case 3: bytes.replace(at, length, word); break;
      case 4: bytes.replace(at, word.size(), word); break;
      default: bytes[at] = static_cast<char>(random());
    }
  }
  return bytes;
}

using Parser = ::testing::TestWithParam<std::string>;

TEST_P(Parser, ReadsItsSeedAndKeepsItsPromisesOrRefusesWhenItIsDamaged) {
  const Target target(GetParam());
  ASSERT_TRUE(target.accepts(target.seed()));
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const std::string bytes = mutated(target.seed(), random);
    ASSERT_NO_THROW(target.accepts(bytes)) << ::testing::PrintToString(bytes);
  }
}

INSTANTIATE_TEST_SUITE_P(, Parser, ::testing::ValuesIn(target_names()));

}  // namespace
}  // namespace voxray::testing
