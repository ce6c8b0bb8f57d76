#include "io/pictures/pictures.hpp"

#include <cmath>

#include "io/pictures/canvas.hpp"
#include "support/arrays.hpp"
#include "support/folder.hpp"

namespace voxray::testing {
namespace {

TEST(Pictures, ResizingTakesMeansOfAreas) {
  const std::array<float, 6> image{0, 3, 6, 10, 13, 16};
  const std::array<float, 2> smaller{6, 10};
  EXPECT_LT(relative_error(resized(view_of(image.data(), {1, 2, 3}), 1, 2), view_of(smaller.data(), {1, 1, 2})), 1e-7);
}

TEST(Pictures, TheGreyWindowIgnoresOutliers) {
  const Array image = noise({1, 200, 200}, 1);
  image.as<float>()[0] = 1e9;
  image.as<float>()[7] = NAN;
  const Window window = grey_window({&image, 1});
  EXPECT_NEAR(window.low, -1, 0.02);
  EXPECT_NEAR(window.high, 1, 0.02);
}

TEST(Pictures, APreviewIsTheSameFromSlabsAFileOrItsPlanes) {
  const Folder folder;
  const Array volume = noise({9, 14, 11}, 2);
  const VolumeInfo info{Grid(volume.shape, {2, 1, 1})};
  const auto plane = [&](int axis, int down, int across) {
    const Index middle = volume.shape[axis] / 2;
    return ConstArrayView{volume.part(axis, {middle, middle + 1}).data,
                          volume.dtype,
                          {1, volume.shape[down], volume.shape[across]},
                          {0, volume.strides[down], volume.strides[across]}};
  };
  write_preview(folder.path / "planes.png", {plane(0, 1, 2), plane(1, 0, 2), plane(2, 0, 1)}, info);
  Preview preview(info);
  preview.add(5, volume.part(0, {5, 9}));
  preview.add(*array_source(volume), {0, 5});
  preview.write(folder.path / "slabs.png");
  EXPECT_EQ(folder.read("slabs.png"), folder.read("planes.png"));
  EXPECT_THAT(find_images(folder.path), ::testing::IsEmpty()) << "pictures are not projections";
}

TEST(Pictures, ALongVolumeIsSampledWithoutHoles) {
  const Folder folder;
  for (const Shape shape : {Shape{1500, 2, 3}, Shape{2, 1025, 3}, Shape{2, 3, 2049}}) {
    const std::vector<float> ones(count(shape), 1);
    const VolumeInfo info{Grid(shape, 1.0)};
    Preview preview(info);
    preview.add(0, view_of(ones.data(), shape));
    preview.write(folder.path / "sampled.png");
    const ConstArrayView one = view_of(ones.data(), {1, 1, 1});
    write_preview(folder.path / "flat.png", {one, one, one}, info);
    EXPECT_EQ(folder.read("sampled.png"), folder.read("flat.png"));
  }
}

TEST(Pictures, ASmallPreviewKeepsItsProportions) {
  const Folder folder;
  const Array plane = noise({1, 1, 1}, 5);
  const auto width_and_height = [&](const Grid& grid) {
    write_preview(folder.path / "small.png", {plane, plane, plane}, {grid});
    return folder.read("small.png").substr(16, 8);
  };
  EXPECT_EQ(width_and_height(Grid(Shape{3, 4, 4}, {1.5, 1, 1})), width_and_height(Grid(Shape{450, 400, 400}, 0.01)));
}

TEST(Pictures, AZoomedImageIsItsEnlargedCopy) {
  const Folder folder;
  const Array image = noise({1, 5, 7}, 4);
  const auto draw = [&](const Array& drawn, Index zoom) {
    Canvas canvas(16, 11);
    canvas.image(-2, -1, drawn, {-1, 1}, zoom);
    canvas.save(folder.path / "zoomed.png");
    return folder.read("zoomed.png");
  };
  const Array enlarged({1, 15, 21});
  for (Index n = 0; n < count(enlarged.shape); ++n)
    enlarged.as<float>()[n] = image.as<float>()[n / 21 / 3 * 7 + n % 21 / 3];
  EXPECT_EQ(draw(image, 3), draw(enlarged, 1));
  EXPECT_NE(draw(image, 3), draw(image, 1));
}

TEST(Pictures, AContactSheetShowsItsLabelsAndTheBest) {
  const Folder folder;
  const Array images = noise({3, 8, 10}, 3);
  const auto draw = [&](const std::vector<std::string>& labels, std::optional<Index> best) {
    write_contact_sheet(folder.path / "sheet.png", images, labels, best, "größe");
    return folder.read("sheet.png");
  };
  EXPECT_NE(draw({"1", "2", "3"}, 0), draw({"1", "2", "3"}, 2));
  EXPECT_NE(draw({"1", "2", "3"}, {}), draw({"1", "2", "4"}, {}));
  EXPECT_THAT([&] { draw({"1"}, {}); }, throws_with("a label for each"));
}

TEST(Pictures, APlotTakesAnyResiduals) {
  const Folder folder;
  for (const std::vector<double>& residuals : {std::vector<double>{}, {1}, {0, 0}, {1e300, NAN, 1e-300, -1}}) {
    write_residual_plot(folder.path / "plot.png", residuals, "residual");
    EXPECT_TRUE(folder.read("plot.png").starts_with("\x89PNG"));
  }
  EXPECT_THAT([&] { write_residual_plot(folder.path / "absent/plot.png", {}, ""); }, throws_with("absent/plot.png"));
}

}  // namespace
}  // namespace voxray::testing
