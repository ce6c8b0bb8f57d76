#include "core/math.hpp"
#include "core/statistics.hpp"
#include "recon/correct/sample.hpp"
#include "scans.hpp"
#include "voxray/fbp.hpp"

namespace voxray::testing {
namespace {

using Corrections = OnEachDevice;
VOXRAY_ON_EACH_DEVICE(Corrections);

Geometry half_turn(Index columns) { return Geometry::parallel({spread(0, 180, 180), {3, columns}}); }

const Geometry geometry = half_turn(161);
const Grid grid({1, 161, 161}, 1.0);
const Phantom centred{rod(0, 0, 65, 0.01)};
const Phantom tube{rod(0, 0, 65, 0.01), rod(0, 0, 55, -0.01), rod(0, 0, 30, 0.01)};
const Phantom busy{rod(3, -2, 65, 0.01), rod(30, 10, 2, 0.2), rod(-20, -25, 12, -0.005), rod(-9, 35, 1.5, 0.1)};
const CorrectionOptions rings{.values = Values::line_integrals, .rings = 1};

/// The root mean square within `radius` of the axis, as a fraction of the phantoms' attenuation.
double slice_difference(const Array& a, const Array& b, double radius = 50) {
  const Array slice(grid.shape());
  fbp(tabulate(a.shape, [&](Index k, Index j, Index i) { return pixel(a, k, j, i) - pixel(b, k, j, i); }),
      half_turn(a.shape[2]), grid, slice, {}, {.device = "cpu"});
  const Array inside = tabulate(slice.shape, [&](Index, Index j, Index i) {
    return std::hypot(j - 80, i - 80) < radius ? pixel(slice, 0, j, i) : 0;
  });
  return std::sqrt(dot(inside, inside) / (pi * radius * radius)) / 0.01;
}

Array with_stripes(const Array& clean, const std::function<double(Index column)>& height) {
  const Array gains = noise({1, clean.shape[1], clean.shape[2]}, 1);
  return tabulate(clean.shape,
                  [&](Index k, Index j, Index i) { return pixel(clean, k, j, i) + height(i) * pixel(gains, 0, j, i); });
}

TEST_P(Corrections, RingRemovalLeavesARingFreeScanAlone) {
  for (const Phantom& phantom : {centred, tube, busy})
    for (const unsigned seed : {0, 1}) {
      const Array clean =
          corrected(counts_of(project_phantom(phantom, geometry), 5e4, seed), {.white_level = 5e4}, execution());
      const Array after = corrected(clean, rings, execution());
      for (const double radius : {50, 78})
        EXPECT_LT(slice_difference(after, clean, radius), 0.01) << phantom.size() << ' ' << seed << ' ' << radius;
    }
}

TEST_P(Corrections, RingRemovalEvensOutTheGains) {
  for (const Phantom& phantom : {centred, busy})
    for (const Index every : {1, 17}) {
      const Array clean = project_phantom(phantom, geometry);
      const Array striped = with_stripes(clean, [&](Index i) { return i % every == 0 ? 0.03 : 0; });
      EXPECT_LT(slice_difference(corrected(striped, rings, execution()), clean), slice_difference(striped, clean) / 3)
          << phantom.size() << ' ' << every;
    }
}

TEST_P(Corrections, RingRemovalFollowsTheCurveOfASmallCylinder) {
  for (const double attenuation : {0.015, 0.05})
    for (const double height : {0.003, 0.01, 0.03}) {
      const Array clean = project_phantom({rod(0, 0, 40, attenuation)}, half_turn(101));
      const Array striped = with_stripes(clean, [&](Index) { return height; });
      const Array after = corrected(striped, rings, execution());
      EXPECT_LT(slice_difference(after, clean, 30), slice_difference(striped, clean, 30) / 2)
          << attenuation << ' ' << height;
      EXPECT_LT(slice_difference(after, clean, 48), slice_difference(striped, clean, 48) / 1.5)
          << attenuation << ' ' << height;
    }
}

TEST_P(Corrections, StrengthWidensTheRingsThatAreRemoved) {
  const Array clean = project_phantom({rod(0, 0, 300, 0.001)}, geometry);
  for (const auto& [strength, width] : {std::pair{1.0, 4}, {2.0, 7}}) {
    const Array striped = tabulate(clean.shape, [&](Index k, Index j, Index i) {
      return pixel(clean, k, j, i) + (i >= 95 && i < 95 + width ? 0.05 : 0);
    });
    const Array after = corrected(striped, {.values = Values::line_integrals, .rings = strength}, execution());
    EXPECT_LT(largest_difference(after, clean), 0.005) << strength;
  }
}

TEST_P(Corrections, RingRemovalReplacesColumnsThatArePartlyDead) {
  const Array clean = project_phantom(busy, geometry);
  const Array broken = tabulate(clean.shape, [&](Index k, Index j, Index i) {
    const double value = pixel(clean, k, j, i);
    return i == 30 ? 4 * value - 3.5 : i == 100 && k > 110 ? 3 : i == 135 || i == 136 ? 0 : value;
  });
  const Array bridged = tabulate(clean.shape, [&](Index k, Index j, Index i) {
    const float* p = &pixel(clean, k, j, i);
    return i == 30 || i == 100 ? (p[-1] + p[1]) / 2
           : i == 135          ? (2 * p[-1] + p[2]) / 3
           : i == 136          ? (p[-2] + 2 * p[1]) / 3
                               : *p;
  });
  EXPECT_GT(slice_difference(broken, bridged), 0.5);
  EXPECT_LT(slice_difference(corrected(broken, rings, execution()), bridged), 0.01);
}

TEST_P(Corrections, DeadAndHotPixelsGoAndNoiseStays) {
  const Geometry few = Geometry::parallel({{0, 50}, {40, 161}});
  const Array images = counts_of(project_phantom(centred, few), 2e4, 1);
  const Array clean = corrected(images, {.white_level = 2e4}, execution());
  const CorrectionOptions options{.white_level = 2e4, .bad_pixels = 1};
  EXPECT_LT(relative_error(corrected(images, options, execution()), clean), 1e-3);
  pixel(images, 0, 0, 70) = pixel(images, 0, 20, 90) = pixel(images, 0, 20, 91) = 65535;
  for (Index row = 0; row < 40; ++row) pixel(images, 1, row, 60) = 3;
  EXPECT_LT(largest_difference(corrected(images, options, execution()), clean), 0.06);
}

TEST_P(Corrections, BadPixelsAreThoseFarFromTheMedianOfTheirNeighbours) {
  for (const Shape& shape : {Shape{2, 5, 300}, {2, 1, 300}, {2, 300, 1}, {2, 300, 2}}) {
    const Array values = noise(shape, 1);
    const auto mirrored = [](Index i, Index size) {
      return size == 1 ? 0 : size - 1 - std::abs(size - 1 - std::abs(i));
    };
    const Array want = tabulate(shape, [&](Index k, Index j, Index i) {
      const Index down = shape[1] > 1 ? 1 : 0, across = 2 - down;
      std::vector<float> near;
      for (Index y = j - down; y <= j + down; ++y)
        for (Index x = i - across; x <= i + across; ++x)
          near.push_back(pixel(values, k, mirrored(y, shape[1]), mirrored(x, shape[2])));
      const float value = pixel(values, k, j, i), middle = median(near);
      for (float& other : near) other = std::abs(other - middle);
      return std::abs(value - middle) > (0.05 + 6 * median(near)) / 4 ? middle : value;
    });
    EXPECT_GT(largest_difference(values, want), 0.5);
    EXPECT_EQ(
        largest_difference(corrected(values, {.values = Values::line_integrals, .bad_pixels = 4}, execution()), want),
        0)
        << shape[1] << ' ' << shape[2];
  }
}

TEST_P(Corrections, BeamHardeningIsAPolynomial) {
  const Array p = noise({2, 3, 5}, 1);
  const Array want = tabulate(p.shape, [&](Index k, Index j, Index i) {
    const double x = pixel(p, k, j, i);
    return 0.1 + 0.9 * x + 0.2 * x * x * x;
  });
  const CorrectionOptions options{.values = Values::line_integrals, .beam_hardening = {0.1, 0.9, 0, 0.2}};
  EXPECT_LT(largest_difference(corrected(p, options, execution()), want), 1e-6);
}

// The transport-of-intensity equation by finite differences, at the object's scale: I = (1 - z delta / mu laplacian) T.
TEST_P(Corrections, PaganinRecoversTheThickness) {
  constexpr double pitch = 0.002, wavelength = 6.199e-8, delta = 5e-7, beta = 1e-9, distance = 60;
  constexpr double mu = 4 * pi * beta / wavelength;
  const auto thickness = [](Index j, Index i) {
    return 2 * pitch * std::sqrt(std::max(0.0, 900 - std::pow(j - 45, 2) - std::pow(i - 60, 2)));
  };
  const auto contact = [&](Index j, Index i) { return std::exp(-mu * thickness(j, i)); };
  const Array want = tabulate({2, 91, 131}, [&](Index, Index j, Index i) { return mu * thickness(j, i); });
  for (const double magnification : {1.0, 4.0}) {
    const Array images = tabulate(want.shape, [&](Index, Index j, Index i) {
      const double sum = contact(j - 1, i) + contact(j + 1, i) + contact(j, i - 1) + contact(j, i + 1);
      return contact(j, i) - distance / magnification * delta / mu * (sum - 4 * contact(j, i)) / (pitch * pitch);
    });
    CorrectionOptions options{.values = Values::transmission};
    EXPECT_GT(relative_error(corrected(images, options, execution()), want), 0.5);
    options.paganin = {distance, 20, delta / beta, pitch * magnification, magnification};
    const Array got = corrected(images, options, execution());
    EXPECT_LT(relative_error(got, want), 0.05);
    EXPECT_NEAR(at(got, 1, 45, 60) / mu, thickness(45, 60), 0.01 * thickness(45, 60));
  }
}

TEST_P(Corrections, BandsAndSmallMemoryGiveTheWholeResultAndCount) {
  const Array images = counts_of(noise({30, 61, 47}, 1), 1000), flats = counts_of(noise({3, 61, 47}, 2), 5000);
  for (Index i = 0; i < count(images.shape); i += 53) images.as<float>()[i] = i % 2 == 0 ? 0 : NAN;
  Execution tight = execution();
  (GetParam() == "cpu" ? tight.memory : tight.device_memory) = 400'000;
  for (const int degrees : {0, 90, 180, 270})
    for (const bool phase : {false, true}) {
      CorrectionOptions options{.layout{degrees, degrees > 90, Region{{2, 45}, {1, 44}}, {2, 1}},
                                .air = Region{{0, 5}, {0, 3}},
                                .bad_pixels = 2,
                                .rings = 1,
                                .beam_hardening = {0, 1, 0.1}};
      if (phase) options.paganin = {50, 20, 100, 0.005};
      const Array whole({30, 21, 43});
      const Index repaired = correct(images, {.flats = flats}, whole, options, execution()).repaired;
      EXPECT_GT(repaired, 900);
      const CorrectedScan scan = correct({array_source(images), array_source(flats)}, options, tight);
      for (const Range rows : {Range{0, 1}, {1, 12}, {9, 20}, {20, 21}})
        EXPECT_LT(relative_error(gather(scan.line_integrals, rows, tight), whole.part(1, rows)), 2e-6);
      EXPECT_EQ(scan.repaired(), repaired);
    }
}

}  // namespace
}  // namespace voxray::testing
