#include <algorithm>
#include <cmath>
#include <random>

#include "io/volumes/values.hpp"
#include "job/making.hpp"
#include "job/preparation.hpp"
#include "voxray/phantom.hpp"

namespace voxray::job {
namespace {

constexpr double default_white_level = 50000;

/// Turns line integrals into what a detector stores. Each view has its own stream of noise.
void expose(std::span<float> image, const Choices& choices, Index view) {
  const double open = choices.number("white_level").value_or(default_white_level);
  const auto values = choices.as<Values>("values");
  const bool noisy = choices.is("noise", "true");
  if (values == Values::line_integrals && !noisy) return;
  std::seed_seq seed{*choices.integer("seed"), view};
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  for (float& pixel : image) {
    double counts = open * std::exp(-pixel);
    // Poisson's distribution is slow to set up for each pixel, and as good as normal for large counts.
    if (noisy)
      counts = counts > 1000 ? std::round(counts + std::sqrt(counts) * normal(random))
                             : std::poisson_distribution<Index>(counts)(random);
    pixel = values == Values::counts         ? counts
            : values == Values::transmission ? counts / open
                                             : -std::log(std::max(counts, 0.5) / open);
  }
}

void suggest_simulation(Choices& choices) {
  const auto size = choices.per_axis<Index, 3>("size").value_or(256);
  suggest(choices, "shape", {static_cast<double>(size[0]), static_cast<double>(size[2])});
  suggest(choices, "pixel", {0.2});
  if (choices.is("values", "counts")) suggest(choices, "white_level", {default_white_level});
  if (choices.is("beam", "parallel") || choices.has("vectors")) return;
  // The fan then spans 11 degrees, and magnifies by two.
  const double width = choices.numbers("shape").back() * choices.numbers("pixel").back();
  suggest(choices, "source_to_axis", {choices.number("source_to_detector").value_or(std::ceil(5 * width)) / 2});
  suggest(choices, "source_to_detector", {2 * *choices.number("source_to_axis")});
}

}  // namespace

JobResult simulate(const Job& job) {
  Context context(job.monitor);
  Scan scan = new_scan(job, "simulate", context);
  Choices& choices = scan.choices;
  suggest_simulation(choices);
  settle_track(scan, 360, context);
  const Phantom phantom = default_phantom(geometry_of(choices, scan.track));
  std::vector<std::string_view> withheld;
  if (const auto error = choices.per_axis<double, 2>("misalign")) {
    withheld = {"axis_column", "axis_roll"};
    for (int i = 0; i < 2; ++i)
      choices.settle_numbers(withheld[i], {choices.number(withheld[i]).value_or(0) + (*error)[i]}, "--misalign");
  }
  const Geometry geometry = geometry_of(choices, scan.track);
  const auto make = [&](Sink& sink) {
    for_each_image({0, geometry.views()}, context.execution.monitor, "simulating", [&](Index view, int) {
      const Array image({1, geometry.rows(), geometry.columns()});
      project_phantom(phantom, geometry, image, view);
      expose({image.as<float>(), static_cast<std::size_t>(count(image.shape))}, choices, view);
      sink.write(view, image);
    });
  };
  // Counts that noise could carry past 16 bits, or that rounding would spoil, stay floats.
  const double open = choices.is("values", "counts") ? *choices.number("white_level") : HUGE_VAL;
  const bool integers = open <= 64000 && (open >= 1000 || choices.is("noise", "true"));
  return deliver(job, scan, integers ? DType::uint16 : DType::float32, make, context, withheld);
}

}  // namespace voxray::job
