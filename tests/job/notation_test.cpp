#include "job/notation.hpp"

#include <random>

#include "job/settings_file.hpp"
#include "support/arrays.hpp"

namespace voxray::job {
namespace {

using ::testing::ElementsAre;

TEST(Notation, UnitsGiveTheVeryNumberThatMillimetresWould) {
  for (const char* text : {"0.0065", "6.5um", " +6.5 \u00b5m", "6500nm", "0.00065CM", "6.5e-6m"})
    EXPECT_EQ(parse_number(text, Unit::mm), 0.0065) << text;
  EXPECT_EQ(parse_number("8GB", Unit::bytes), 8e9);
  EXPECT_EQ(parse_number("1.5 gib", Unit::bytes), 1.5 * (1 << 30));
}

TEST(Notation, RefusesWhatIsNotOneFiniteNumber) {
  for (const char* text : {"", "nan", "inf", "1e999", "1e308m", "1,5", "1.5.2", "0x10", "5 GB", "+-1"})
    EXPECT_FALSE(parse_number(text, Unit::mm)) << text;
  for (const char* text : {"1.5", "1e30", "3mm"}) EXPECT_FALSE(parse_number(text, Unit::whole)) << text;
}

TEST(Notation, AColonLeavesOutTheEndAndDotsKeepIt) {
  EXPECT_THAT(parse_spread("0:-360")->values(4), ElementsAre(0, -90, -180, -270));
  EXPECT_THAT(parse_spread("-90.5..89.5")->values(3), ElementsAre(-90.5, -0.5, 89.5));
  EXPECT_EQ(parse_spread("0:0.3:0.1")->count(), 3);
  EXPECT_EQ(parse_spread("0..0.3:0.1")->count(), 4);
  for (const char* text : {"0", "0:0", "0:", "0...5", "0:5:-1", "0:5:0", "0..5..9", "0:1:2:3"})
    EXPECT_FALSE(parse_spread(text)) << text;
}

TEST(Notation, SubsetsCountAsInPython) {
  EXPECT_EQ(parse_subset("::2")->span(9), (Range{0, 9}));
  EXPECT_EQ(parse_subset("-4:-1")->span(9), (Range{5, 8}));
  EXPECT_EQ(parse_subset("-1")->span(9), (Range{8, 9}));
  for (const char* text : {"", "::0", "::-1", "1.5:", "1:2:3:4"}) EXPECT_FALSE(parse_subset(text)) << text;
}

/// What a record holds must come back as it was, and a default must be a value that could be typed.
TEST(Settings, EveryAcceptedValueIsItsOwnSpelling) {
  const std::vector<std::string> pieces{"0",  "1", "-2", ".5", "90", "e9", ",", ":",
                                        "..", "%", "um", "GB", " ",  "on", "x"};
  std::mt19937 random(1);
  int accepted = 0;
  for (const Setting& setting : all_settings()) {
    for (int trial = 0; trial < 200; ++trial) {
      std::string text(trial == 0 ? setting.fallback : "");
      for (int n = trial == 0 ? 0 : 1 + random() % 5; n > 0; --n) text += pieces[random() % pieces.size()];
      const auto spelling = [&](const std::string& typed) {
        Choices choices(setting.use);
        choices.offer(setting, {typed, "flag", Layer::flag});
        return choices.text(setting.name);
      };
      std::string tidy;
      try {
        tidy = spelling(text);
      } catch (const BadSetting& error) {
        EXPECT_TRUE(trial > 0 || text.empty()) << error.what();
        EXPECT_THAT(error.what(), ::testing::HasSubstr(hyphenated(setting.name)));
        continue;
      }
      EXPECT_EQ(spelling(tidy), tidy) << setting.name << " " << text;
      ++accepted;
    }
  }
  EXPECT_GT(accepted, 1000);
}

}  // namespace
}  // namespace voxray::job
