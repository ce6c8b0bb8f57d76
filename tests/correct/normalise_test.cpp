#include "backend/common/convert.hpp"
#include "backend/common/normalise_functor.hpp"
#include "core/math.hpp"
#include "geometry/scene.hpp"
#include "recon/correct/sample.hpp"
#include "scans.hpp"
#include "support/geometries.hpp"

namespace voxray::testing {
namespace {

using Normalising = OnEachDevice;
VOXRAY_ON_EACH_DEVICE(Normalising);

constexpr Shape shape{7, 13, 37};

Array ramp() {
  return tabulate(shape, [](Index k, Index j, Index i) { return 0.05 * k + 0.02 * j + 0.01 * i; });
}

Array uniform(double value, Index images = 1) {
  return tabulate({images, shape[1], shape[2]}, [&](Index, Index, Index) { return value; });
}

TEST(LogOfRatio, MatchesTheLibrary) {
  for (const float a : {1.F, 1.4142F, 1.999F, 50000.F, 1e-37F, 1e37F})
    for (int step = -8700; step < 8800; ++step) {
      const float b = std::exp(0.01F * static_cast<float>(step));
      const double expected = std::log(double{a} / b);
      EXPECT_NEAR(log_of_ratio(a, b), expected, 3e-7 * std::abs(expected));
    }
}

TEST_P(Normalising, AveragesFlatsAndDarks) {
  const Array truth = ramp();
  const auto dark = [](Index j, Index i) { return 100 + j + 2 * i; };
  const auto open = [](Index j, Index i) { return 30000 + 90 * j - 70 * i; };
  const Array darks =
      tabulate<std::uint16_t>({3, 13, 37}, [&](Index k, Index j, Index i) { return dark(j, i) + k - 1; });
  const Array flats =
      tabulate({5, 13, 37}, [&](Index k, Index j, Index i) { return dark(j, i) + open(j, i) + 300 * (k - 2); });
  pixel(flats, 2, 4, 4) = NAN;
  const Array images = tabulate(
      shape, [&](Index k, Index j, Index i) { return dark(j, i) + open(j, i) * std::exp(-pixel(truth, k, j, i)); });
  EXPECT_LT(largest_difference(corrected(images, {}, execution(), {.flats = flats, .darks = darks}), truth), 1e-6);
}

TEST_P(Normalising, TakesEveryType) {
  const Array values = tabulate(shape, [](Index k, Index j, Index i) { return 1 + k + j + i; });
  const Array truth =
      tabulate<double>(shape, [](Index k, Index j, Index i) { return std::log(100.0 / (1 + k + j + i)); });
  for (int type = 0; type <= static_cast<int>(DType::float64); ++type) {
    const Array images(shape, DType{type}), precise(shape, DType::float64);
    convert(*cpu_device().queue(), images, values);
    EXPECT_LT(largest_difference(corrected(images, {.white_level = 100}, execution()), truth), 1e-6) << type;
    correct(images, {}, precise, {.white_level = 100}, execution());
    EXPECT_LT(largest_difference(precise, truth), 1e-14) << type;
  }
}

TEST_P(Normalising, TakesTransmissionsAndLineIntegrals) {
  EXPECT_LT(largest_difference(corrected(counts_of(ramp(), 1), {.values = Values::transmission}, execution()), ramp()),
            1e-6);
  const Array signs = noise(shape, 1);
  EXPECT_TRUE(identical(corrected(signs, {.values = Values::line_integrals}, execution()), signs));
}

TEST_P(Normalising, BlendsFlatsByPlaceInTheScan) {
  const Array truth = ramp(), before = uniform(1000), after = uniform(700, 2);
  const Array images =
      tabulate(shape, [&](Index k, Index j, Index i) { return (1000 - 50 * k) * std::exp(-pixel(truth, k, j, i)); });
  EXPECT_LT(largest_difference(corrected(images, {}, execution(), {before, after}), truth), 1e-6);
  const CorrectionOptions logged{.white_levels = {1000, 950, 900, 850, 800, 750, 700}};
  EXPECT_LT(largest_difference(corrected(images, logged, execution()), truth), 1e-6);

  const CorrectedScan some =
      correct({array_source(images), array_source(before), array_source(after), {}, {1, 2, 5}}, {}, execution());
  const Array last = gather(select_views(some.line_integrals, {2}), {0, shape[1]}, execution());
  EXPECT_LT(largest_difference(last, truth.part(0, {5, 6})), 1e-6);
}

TEST_P(Normalising, UndoesDriftFromAirOutsideTheCrop) {
  const Array truth = ramp();
  const Array images = tabulate(shape, [&](Index k, Index j, Index i) {
    return (1000 + 80 * std::sin(k)) * (i < 4 ? 1 : std::exp(-pixel(truth, k, j, i)));
  });
  const CorrectionOptions options{
      .white_level = 1000, .layout{.crop = Region{{0, 13}, {10, 37}}}, .air = Region{{2, 9}, {0, 4}}};
  EXPECT_LT(largest_difference(corrected(images, options, execution()), truth.part(2, {10, 37})), 2e-6);
}

TEST_P(Normalising, RepairsAndCountsImpossiblePixels) {
  const Array images = counts_of(ramp(), 1000), flats = uniform(1010), darks = uniform(10);
  for (Index i = 0; i < count(shape); ++i) images.as<float>()[i] += 10;
  pixel(images, 0, 3, 3) = 10;
  pixel(images, 1, 4, 5) = 2;
  pixel(images, 2, 5, 7) = NAN;
  pixel(images, 3, 6, 9) = INFINITY;
  pixel(images, 4, 7, 11) = -INFINITY;
  pixel(flats, 0, 8, 20) = 10;
  for (Index i = 0; i < shape[2]; ++i) pixel(images, 5, 2, i) = NAN;
  const Array result = poisoned(shape);
  EXPECT_EQ(correct(images, {.flats = flats, .darks = darks}, result, {}, execution()).repaired, 5 + 7 + 37);
  EXPECT_LT(largest_difference(result, ramp()), 1e-5);
}

TEST_P(Normalising, RepairsTheLargestFloatAsInfinity) {
  const Array images = uniform(0.5);
  pixel(images, 0, 3, 3) = FLT_MAX;
  for (const Index bin : {1, 2}) {
    const Array result = poisoned({1, shape[1] / bin, shape[2] / bin});
    const CorrectionOptions options{.values = Values::transmission, .layout{.bin = bin}};
    EXPECT_EQ(correct(images, {}, result, options, execution()).repaired, 1);
    EXPECT_NEAR(pixel(result, 0, 3 / bin, 3 / bin), std::log(2), 1e-6);
  }
}

TEST_P(Normalising, KeepsAnOpaqueRegionOpaqueAndEverythingFinite) {
  const Array images = uniform(500, 2);
  for (Index j = 0; j < shape[1]; ++j)
    for (Index i = 0; i < shape[2]; ++i) {
      if (i > 10 && i < 30) pixel(images, 0, j, i) = 0;
      pixel(images, 1, j, i) = NAN;
    }
  const Array result = corrected(images, {.white_level = 1000}, execution());
  EXPECT_NEAR(at(result, 0, 6, 20), std::log(2000), 1e-5);
  EXPECT_TRUE(std::isfinite(dot(result, result)));
}

TEST_P(Normalising, TurnsImagesAndReferencesAsNumPyDoes) {
  const Array images = tabulate({1, 2, 3}, [](Index, Index j, Index i) { return 3 * j + i; });
  const auto turned = [&](int degrees, bool mirror) {
    const Array result = corrected(images, {.values = Values::line_integrals, .layout{degrees, mirror}}, execution());
    return std::vector(result.as<float>(), result.as<float>() + 6);
  };
  using ::testing::ElementsAre;
  EXPECT_THAT(turned(90, false), ElementsAre(2, 5, 1, 4, 0, 3));
  EXPECT_THAT(turned(180, false), ElementsAre(5, 4, 3, 2, 1, 0));
  EXPECT_THAT(turned(270, false), ElementsAre(3, 0, 4, 1, 5, 2));
  EXPECT_THAT(turned(0, true), ElementsAre(2, 1, 0, 5, 4, 3));
  EXPECT_THAT(turned(90, true), ElementsAre(5, 2, 4, 1, 3, 0));

  const Array flats = counts_of(noise({1, 13, 37}, 1), 1000);
  const Array result = corrected(flats, {.layout{270, true}}, execution(), {.flats = flats});
  EXPECT_EQ(dot(result, result), 0);
}

TEST_P(Normalising, TurnsLargeImagesWithTheirRepairs) {
  constexpr Index rows = 150, columns = 35;
  const Array floats = tabulate({2, rows, columns}, [](Index k, Index j, Index i) {
    return (j * columns + i) % 97 == k ? 0 : 1000 + 31 * j + 7 * i + j * i % 13;
  });
  const Array integers =
      tabulate<std::uint16_t>(floats.shape, [&](Index k, Index j, Index i) { return pixel(floats, k, j, i); });
  for (const Array& images : {floats, integers})
    for (const int degrees : {90, 270})
      for (const bool mirror : {false, true}) {
        const Array turned = tabulate({2, columns, rows}, [&](Index k, Index j, Index i) {
          if (mirror) i = rows - 1 - i;
          return degrees == 90 ? pixel(floats, k, i, columns - 1 - j) : pixel(floats, k, rows - 1 - i, j);
        });
        EXPECT_TRUE(identical(corrected(images, {.white_level = 9000, .layout{degrees, mirror}}, execution()),
                              corrected(turned, {.white_level = 9000}, execution())));
      }
}

TEST_P(Normalising, BinsRepairedPixelsAfterUndoingDrift) {
  const Array images = tabulate({3, 12, 300}, [](Index k, Index j, Index i) {
    if (i < 6) return 1000.0 + 100 * k;
    return i > 200 && i < 220 ? 0 : (j + i) % 41 == 0 ? NAN : 300 + 200 * std::sin(j + 0.3 * i);
  });
  CorrectionOptions options{.white_level = 1000, .air = Region{{0, 12}, {0, 6}}};
  const Array whole = corrected(images, options, execution());
  for (const Index bin : {2, 3}) {
    const Array want = tabulate({3, 12 / bin, 300 / bin}, [&](Index k, Index j, Index i) {
      double sum = 0;
      for (Index n = 0; n < bin * bin; ++n) sum += std::exp(-pixel(whole, k, bin * j + n / bin, bin * i + n % bin));
      return -std::log(sum / (bin * bin));
    });
    options.layout.bin = bin;
    EXPECT_LT(largest_difference(corrected(images, options, execution()), want), 2e-6);
  }
}

TEST_P(Normalising, CropsAfterTurningAndBinsTransmissions) {
  const Array images = counts_of(noise(shape, 1), 1000);
  for (const int degrees : {0, 90, 180, 270})
    for (const bool mirror : {false, true}) {
      const Array whole = corrected(images, {.white_level = 1000, .layout{degrees, mirror}}, execution());
      const Array want = tabulate({7, 4, 3}, [&](Index k, Index j, Index i) {
        double sum = 0;
        for (Index n = 0; n < 6; ++n) sum += std::exp(-pixel(whole, k, 1 + 2 * j + n / 3, 2 + 3 * i + n % 3));
        return -std::log(sum / 6);
      });
      const Layout layout{degrees, mirror, Region{{1, 10}, {2, 12}}, {2, 3}};
      EXPECT_LT(largest_difference(corrected(images, {.white_level = 1000, .layout = layout}, execution()), want),
                1e-6);
    }
}

TEST(Correcting, LeavesLittleWorkOnTheCpuUnlessADeviceIsNamed) {
  EXPECT_EQ(suited_to({128, 128, 128}, {}, {}).device, "cpu");
  EXPECT_EQ(suited_to({128, 128, 128}, {}, {.device = "cuda"}).device, "cuda");
  EXPECT_EQ(suited_to({128, 128, 128}, {.rings = 1}, {}).device, "auto");
  EXPECT_EQ(suited_to({512, 512, 512}, {}, {}).device, "auto");
}

TEST(CropAndBin, KeepsEveryPointInPlace) {
  const Layout layout{.crop = Region{{3, 40}, {5, 52}}, .bin = {2, 3}};
  for (const Detector detector : {Detector::flat, Detector::arc}) {
    const Geometry named = Geometry::cone({{0, 77}, {41, 63}, {1.5, 2}, 100, 200, 35.2, 18.1, 3, 10, 1, detector});
    for (const Geometry& whole : {named, as_vectors(named)}) {
      const Geometry cut = crop_and_bin(whole, layout);
      EXPECT_EQ(cut.shape(), (Shape{2, 18, 15}));
      const Spot before = spot_of(pose_of(whole, 1), optics_of(whole), {7, -9, 4});
      const Spot after = spot_of(pose_of(cut, 1), optics_of(cut), {7, -9, 4});
      EXPECT_NEAR(3.5 + 2 * after.row, before.row, 1e-9);
      EXPECT_NEAR(column_before_crop(after.column, layout), before.column, 1e-9);
    }
  }
}

TEST_P(Normalising, EstimatesTheWhiteLevelFromAirOrFails) {
  const auto estimate = [&](const Phantom& phantom, ImageShape detector, unsigned seed) {
    const Geometry geometry = Geometry::parallel({spread(0, 180, 20), detector});
    const Array images = counts_of(project_phantom(phantom, geometry), 5000, seed);
    return *correct({array_source(images)}, {}, execution()).white_level;
  };
  for (const unsigned seed : {0, 1})
    for (const ImageShape detector : {ImageShape{1, 300}, {33, 97}, {64, 600}}) {
      SCOPED_TRACE(::testing::Message() << seed << ' ' << detector[1]);
      const double half = static_cast<double>(detector[1]) / 2, tolerance = seed == 0 ? 0.01 : std::sqrt(5000) / 2;
      for (const double fill : {0.05, 0.6, 0.95})
        for (const double thickest : {0.3, 3.0})
          EXPECT_NEAR(estimate({rod(0, 0, fill * half, thickest / (2 * fill * half))}, detector, seed), 5000, tolerance)
              << fill << ' ' << thickest;
      const Ellipsoid large = rod(0, 0, 1.5 * half, 0.5 / half);
      const Phantom tube{rod(0, 0, 1.5 * half, 2.5 / half), rod(0, 0, 1.3 * half, -2.5 / half)};
      const Phantom huge{rod(0, 0, 3 * half, 0.3 / half)};
      const Ellipsoid core = rod(0, 0, 0.3 * half, 3 / half);
      EXPECT_NEAR(estimate({rod(0, 0, 0.9 * half, 0.2 / half), core}, detector, seed), 5000, tolerance);
      for (const Phantom& phantom : {Phantom{large}, Phantom{large, rod(0.3 * half, 0, 0.1 * half, 3 / half)}, tube,
                                     huge, Phantom{rod(0, 0, 2 * half, 0.25 / half), core}})
        EXPECT_THAT([&] { estimate(phantom, detector, seed); }, throws_with("no air"));
    }
}

TEST_P(Normalising, NamesWhatIsWrong) {
  const Array images = uniform(50), bright = uniform(100), small({1, 13, 36});
  const auto refuses = [&](const CorrectionOptions& options, const References& references, const std::string& words) {
    EXPECT_THAT([&] { corrected(images, options, execution(), references); }, throws_with<InvalidArgument>(words));
  };
  refuses({.layout{45}}, {}, "90, 180 or 270");
  refuses({.layout{.crop = Region{{0, 14}, {0, 5}}}}, {}, "crop must be");
  refuses({.layout{.bin = 14}}, {}, "bin must be");
  refuses({.white_level = NAN}, {}, "white_level");
  refuses({.air = Region{{0, 1}, {5, 5}}}, {}, "air must be");
  refuses({.rings = -1}, {}, "rings");
  refuses({.paganin = Paganin{100, 0, 1, 1.0}}, {}, "energy");
  refuses({.beam_hardening = {1}}, {}, "beam_hardening");
  refuses({}, {.flats = small}, "the flats must be images of 13 x 37");
  refuses({}, {.flats = images, .darks = bright}, "brighter than the darks");
  EXPECT_THAT([&] { correct(images, {}, small, {}, execution()); }, throws_with("must be 1 x 13 x 37"));
}

}  // namespace
}  // namespace voxray::testing
