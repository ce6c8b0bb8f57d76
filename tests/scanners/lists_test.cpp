#include "io/scanners/lists.hpp"

#include "support/arrays.hpp"
#include "support/folder.hpp"

namespace voxray::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

AngleList angles_in(const std::string& text) { return read_angle_list(Folder().write("angles.txt", text)); }
std::vector<Shift> shifts_in(const std::string& text) { return read_shift_list(Folder().write("shifts.txt", text)); }

TEST(AngleList, IsTheSameHoweverItWasSaved) {
  for (const char* text : {"0\n0.5\n1\n1.5\n",
                           "\uFEFF0\r\n0.5\r\n1\r\n1.5",
                           "0\r0.5\r1\r1.5\r",
                           "\n  0.0 \n\n+.5\n1e0\n\t1.5\n\n\n",
                           "angle\n0\n0.5\n1\n1.5\n",
                           "Angle (deg)\n0°\n0.5°\n1°\n1.5°\n",
                           "# made by hand\n0\n0.5\n# half-way\n1\n1.5\n",
                           "0,0\n0,5\n1,0\n1,5\n",
                           "Winkel\n0\n0,5\n1\n1,5\n",
                           "\"0,0\"\n\"0,5\"\n\"1,0\"\n\"1,5\"\n",
                           "0,0\n1,0.5\n2,1\n3,1.5\n",
                           "1;0\n2;0,5\n3;1\n4;1,5\n;\n",
                           "1\t0\t\n2\t0.5\t\n3\t1\t\n4\t1.5\t\n",
                           "  1   0,0\n  2   0,5\n  3   1,0\n  4   1,5\n",
                           "0, 0\n0.5, 1\n1, 2\n1.5, 3\n",
                           ",theta\n0,0\n1,0.5\n2,1\n3,1.5\n",
                           "Proj Angle\n1:0\n2:0.5\n3:1\n4:1.5\n",
                           "Scan 12\n\ntime,angle,index\n7.5,0,10\n8.5,0.5,11\n9,1,12\n9.5,1.5,13\n",
                           "2024-05-01 run\nangle\n0\n0.5\n1\n1.5\n",
                           "angle (rad)\n0\n0.00872664626\n0.01745329252\n0.02617993878\n",
                           "view angle [rad]\n0 0\n1 0.00872664626\n2 0.01745329252\n3 0.02617993878\n",
                           "0, 0.5, 1, 1.5\n"}) {
    SCOPED_TRACE(text);
    EXPECT_THAT(angles_in(text).angles_deg, Pointwise(DoubleNear(1e-8), {0.0, 0.5, 1.0, 1.5}));
    EXPECT_TRUE(angles_in(text).images.empty());
  }
}

TEST(AngleList, TellsWholeDegreesFromAnIndex) {
  for (const char* text :
       {"0,0\n1,2\n2,4\n3,6\n", "1 0\n2 2\n3 4\n4 6\n", "0,0\n2,0\n4,0\n6,0\n", "0 1\n2 2\n4 3\n6 4\n"})
    EXPECT_THAT(angles_in(text).angles_deg, ElementsAre(0, 2, 4, 6)) << text;
  for (const char* text : {"0,0\n1,1\n2,2\n3,3\n", "1,0\n2,1\n3,2\n4,3\n", "0,0\n1,0\n2,0\n3,0\n", "0\n1\n2\n3\n"})
    EXPECT_THAT(angles_in(text).angles_deg, ElementsAre(0, 1, 2, 3)) << text;
}

TEST(AngleList, KeepsTheNamesOfImages) {
  for (const char* text :
       {"b 1.tif 90\na 2.tif -1.5\n", "90,b 1.tif\n-1.5,a 2.tif\n",
        "no;file;angle\n1;\"b 1.tif\";90\n2;\"a 2.tif\";-1,5\n", "10:00:01\tb 1.tif\t90\n10:00:02\ta 2.tif\t-1.5\n"}) {
    EXPECT_THAT(angles_in(text).angles_deg, ElementsAre(90, -1.5)) << text;
    EXPECT_THAT(angles_in(text).images, ElementsAre("b 1.tif", "a 2.tif")) << text;
  }
}

TEST(AngleList, NamesTheCauseWhereInDoubt) {
  for (const auto& [text, cause] :
       std::vector<std::pair<std::string, std::string>>{{"0\n1\n\n2x\n3\n", "line 4 ('2x')"},
                                                        {"1O\n20\n30\n", "line 1"},
                                                        {"0\nnan\n2\n", "line 2"},
                                                        {"0,0.5\n1,\n2,1.5\n3,2.5\n", "line 2"},
                                                        {"0\n1\nangle\n2\n3\n", "line 3"},
                                                        {"0.5 10\n1.5 20\n", "line 1 ('0.5 10'): any of 2 numbers"},
                                                        {"index,angle\n2,0.5\n1,1.5\n", "does not rise"},
                                                        {"angle\n", "has none"},
                                                        {"index,angle\n0,\n1,\n2,\n", "the only numbers"},
                                                        {" \n", "is empty"},
                                                        {std::string("\xFF\xFE"
                                                                     "1\0\n\0",
                                                                     6),
                                                         "UTF-16"}})
    EXPECT_THAT([&] { angles_in(text); }, throws_with(cause)) << text;
  EXPECT_THAT([] { read_angle_list("no such list.txt"); }, throws_with("no such list.txt"));
}

TEST(ShiftList, IsInArrayOrderUnlessItsHeaderSaysOtherwise) {
  for (const char* text : {"1.5 -2\n0 0.25\n", "0,1.5,-2\n1,0,0.25\n", "x;y\n-2;1,5\n0,25;0\n",
                           "# view dx dy\n0 -2 1.5\n1 0.25 0\n", "row_shift,column_shift\n1.5,-2\n0,0.25\n"})
    EXPECT_THAT(shifts_in(text), ElementsAre(Shift{1.5, -2}, Shift{0, 0.25})) << text;
  for (const char* text : {"1\n2\n", "view,row\n0,0.5\n1,1.5\n", "0 0.5\n1 0.5\n2 0.5\n3 0.5\n"})
    EXPECT_THAT([&] { shifts_in(text); }, throws_with("two numbers")) << text;
  EXPECT_THAT([] { shifts_in("x (mm),y (mm)\n1.5,2\n"); }, throws_with("pixels"));
}

}  // namespace
}  // namespace voxray::testing
