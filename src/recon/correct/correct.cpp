#include "recon/correct/correct.hpp"

#include <algorithm>

#include "backend/common/convert.hpp"
#include "backend/devices.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "recon/arguments.hpp"
#include "recon/correct/layout.hpp"
#include "recon/correct/sample.hpp"
#include "recon/correct/stages.hpp"
#include "stream/selection.hpp"

namespace voxray {
namespace {

ImageShape image_shape(const Source& source) { return {source.shape()[1], source.shape()[2]}; }

Array uniform_table(ImageShape shape, double value) {
  Array table({1, 1, shape[1]});
  std::fill_n(table.as<float>(), shape[1], static_cast<float>(value));
  table.shape[1] = shape[0];
  table.strides[1] = 0;
  return table;
}

/// a - b
Array difference(const Array& a, const Array& b) {
  if (a.strides[1] == 0 && b.strides[1] == 0)
    return uniform_table({a.shape[1], a.shape[2]}, *a.as<float>() - *b.as<float>());
  Array result(a.shape);
  for (Index row = 0; row < a.shape[1]; ++row) {
    const float *from = a.as<float>() + row * a.strides[1], *less = b.as<float>() + row * b.strides[1];
    std::transform(from, from + a.shape[2], less, result.as<float>() + row * a.shape[2], std::minus{});
  }
  return result;
}

/// The mean of a stack of references, rotated and mirrored.
Array mean_table(const std::shared_ptr<const Source>& stack, std::string_view name, ImageShape stored,
                 const Layout& layout, const Execution& execution) {
  require(image_shape(*stack) == stored && stack->shape()[0] > 0,
          "the {} must be images of {} x {} pixels, as the projections are; got {}", name, stored[0], stored[1],
          describe(stack->shape()));
  const ViewStream stream{stack, {}};
  const Array mean({1, stored[0], stored[1]});
  for_each_band(stream, stored[1] * bytes_per_mean_pixel, execution, [&](Range band, const Execution& rest) {
    const auto keep = [&](Queue& queue, Index, ConstArrayView rows) { queue.copy(mean.part(1, band), rows); };
    for_each_mean(stream, band, 1, keep, rest);
  });
  const ConstArrayView turned = oriented(mean, layout);
  Array table(turned.shape);
  convert(*cpu_device().queue(), table, turned);
  return table;
}

/// Turns one scan's images into line integrals, in as many ways as the first passes need.
class Corrector {
 public:
  Corrector(const StoredScan& scan, const CorrectionOptions& options, const Execution& execution)
      : scan_(scan),
        options_(options),
        execution_(execution),
        stored_(image_shape(*scan.images)),
        rotated_(rotated_shape(stored_, options.layout)),
        images_(scan.views.empty() ? scan.images : select_images(scan.images, scan.views)) {
    if (scan.may_stay_on_gpu && reads_twice()) images_ = kept_on_gpu(images_, execution);
    const std::vector<float> zeros(images_->shape()[0]);
    calibration_ = {uniform_table(rotated_, 0), uniform_table(rotated_, 1), uniform_table(rotated_, 0), zeros, zeros};
  }

  /// Returns the white level, if one is in use.
  std::optional<double> calibrate() {
    std::optional<double> white;
    if (options_.values == Values::counts) {
      if (options_.white_levels.empty()) white = white_level();
      if (scan_.darks) calibration_.dark = mean_of(scan_.darks, "darks");
      if (!options_.white_levels.empty())
        use_white_levels(options_.white_levels);
      else
        white ? use_white_level(*white) : use_flats();
    } else if (scan_.flats || scan_.flats_after || scan_.darks || options_.white_level) {
      tell(execution_.monitor.warn, "the images are not counts, so flats, darks and white level are not applied");
    }
    if (options_.air) measure_drift(*options_.air);
    return white;
  }

  ViewStream stream(Region region, Normalised result, std::shared_ptr<RepairCount> count = {}) const {
    ViewStream stream{images_, {}};
    // Normalising has fast loops for the two commonest types.
    const DType stored = images_->dtype();
    if (stored != DType::float32 && (stored != DType::uint16 || result == Normalised::stored))
      stream.stages.push_back(conversion_stage(stored_));
    stream.stages.push_back(normalise_stage(stored_, options_.layout, region, calibration_, result, std::move(count)));
    return stream;
  }

 private:
  static void tell(const std::function<void(std::string_view)>& listener, std::string_view message) {
    if (listener) listener(message);
  }

  /// Whether a first pass and the last one each read most of every image.
  bool reads_twice() const {
    const auto is_most = [&](const Region& region) {
      return 2 * stored_rows(region, stored_, options_.layout).size() > stored_[0];
    };
    return is_most(kept_region(stored_, options_.layout)) &&
           (options_.rings > 0 || (options_.air && is_most(*options_.air)));
  }

  Array mean_of(const std::shared_ptr<const Source>& stack, std::string_view name) const {
    return mean_table(stack, name, stored_, options_.layout, execution_);
  }

  std::optional<double> white_level() const {
    if (scan_.flats || scan_.flats_after) {
      if (options_.white_level) tell(execution_.monitor.note, "using the white level in place of the flats");
      return options_.white_level;
    }
    if (options_.white_level) return options_.white_level;
    const double level =
        estimate_white_level(stream({{0, rotated_[0]}, {0, rotated_[1]}}, Normalised::stored), execution_);
    tell(execution_.monitor.note, fmt::format("no flats and no white level: estimated {:.6g} from air", level));
    return level;
  }

  void use_white_level(double level) {
    calibration_.open = difference(uniform_table(rotated_, level), calibration_.dark);
    require_open_beam("white level");
  }

  void use_white_levels(const std::vector<double>& levels) {
    use_white_level(levels.front());
    calibration_.open_change = uniform_table(rotated_, 1);
    blend_by([&](Index image) { return levels[image] - levels.front(); });
  }

  template <class OfImage>
  void blend_by(const OfImage& of_image) {
    for (Index view = 0; view < std::ssize(calibration_.blend); ++view)
      calibration_.blend[view] = static_cast<float>(of_image(scan_.views.empty() ? view : scan_.views[view]));
  }

  void use_flats() {
    const Array first = mean_of(scan_.flats ? scan_.flats : scan_.flats_after, "flats");
    calibration_.open = difference(first, calibration_.dark);
    require_open_beam("flats");
    if (!scan_.flats || !scan_.flats_after) return;
    calibration_.open_change = difference(mean_of(scan_.flats_after, "flats from after the scan"), first);
    const auto last = static_cast<double>(std::max<Index>(scan_.images->shape()[0] - 1, 1));
    blend_by([&](Index image) { return static_cast<double>(image) / last; });
  }

  /// Repairs could make a finite volume from swapped flats and darks, but not a true one.
  void require_open_beam(std::string_view name) const {
    const Array& open = calibration_.open;
    const Index pixels = open.strides[1] == 0 ? open.shape[2] : count(open.shape);
    const Index lit = std::count_if(open.as<float>(), open.as<float>() + pixels, [](float beam) { return beam > 0; });
    require(10 * lit > pixels, "the {} must be brighter than the darks, but only {:.2g}% of the pixels are", name,
            100.0 * static_cast<double>(lit) / static_cast<double>(pixels));
  }

  void measure_drift(const Region& air) {
    const Index rows = air.rows.size(), columns = air.columns.size();
    const bool counts = options_.values != Values::line_integrals;
    ViewStream means = stream(air, counts ? Normalised::transmission : Normalised::stored);
    means.stages.push_back(bin_stage({rows, columns}, {rows, 1}, counts ? Binned::values : Binned::line_integrals));
    means.stages.push_back(
        bin_stage({1, columns}, {1, columns}, counts ? Binned::transmissions : Binned::line_integrals));
    const Array drift = gather(means, {0, 1}, execution_);
    std::copy_n(drift.as<float>(), drift.shape[0], calibration_.drift.begin());
    const auto [least, most] = std::ranges::minmax(calibration_.drift);
    if (most - least > 0.3)
      tell(execution_.monitor.warn,
           fmt::format("the air region dims by {:.0f}% during the scan: check that the object never covers it",
                       100 * (1 - std::exp(least - most))));
  }

  const StoredScan& scan_;
  const CorrectionOptions& options_;
  const Execution& execution_;
  ImageShape stored_, rotated_;
  std::shared_ptr<const Source> images_;
  Calibration calibration_;
};

void check(const CorrectionOptions& options, const Shape& stored) {
  require(count(stored) > 0, "there are no pixels to correct: the images are {}", describe(stored));
  std::vector<double> levels = options.white_levels;
  require(levels.empty() || std::ssize(levels) == stored[0], "there are {} white levels for {} images", levels.size(),
          stored[0]);
  if (options.white_level) levels.push_back(*options.white_level);
  for (const double level : levels)
    require(level > 0 && level < 1e30, "white_level must be positive and finite, got {}", level);
  for (const auto& [name, strength] : {std::pair{"rings", options.rings}, {"bad_pixels", options.bad_pixels}})
    require(strength >= 0 && strength <= 100, "{} must be a strength from 0 (off) to 100, got {}", name, strength);
  if (options.air) require_inside(*options.air, rotated_shape({stored[1], stored[2]}, options.layout), "air");
}

/// Whether a stage mends or filters the images before they are binned.
bool filters(const CorrectionOptions& options) {
  return options.bad_pixels > 0 || options.rings > 0 || options.paganin;
}

/// What normalising gives, and so what binning takes. Where nothing comes between them, the bins are made from
/// transmissions and the logarithm is taken only of them.
std::pair<Normalised, Binned> quantities_for(const CorrectionOptions& options, bool bins) {
  if (options.values == Values::line_integrals) return {Normalised::stored, Binned::values};
  if (bins && !filters(options)) return {Normalised::transmission, Binned::transmissions};
  return {Normalised::line_integral, Binned::line_integrals};
}

}  // namespace

std::vector<Index> CorrectedScan::repaired_by_row() const { return repairs->by_row(); }

Index CorrectedScan::repaired() const { return repairs->total(); }

Execution suited_to(const Shape& stored, const CorrectionOptions& options, Execution execution) {
  constexpr Index most_pixels = 1 << 23;
  if (execution.device == "auto" && !filters(options) && count(stored) <= most_pixels) execution.device = "cpu";
  return execution;
}

CorrectedScan correct(const StoredScan& scan, const CorrectionOptions& options, const Execution& execution) {
  check(options, scan.images->shape());
  const Region region = kept_region(image_shape(*scan.images), options.layout);
  const ImageShape shape{region.rows.size(), region.columns.size()};
  const ImageShape binned = corrected_shape(image_shape(*scan.images), options.layout);
  const auto [normalised, in_bins] = quantities_for(options, binned != shape);

  // These come last, but check their settings before anything is read.
  Stages last;
  if (options.paganin) last.push_back(paganin_stage(shape, *options.paganin));
  if (binned != shape) last.push_back(bin_stage(shape, options.layout.bin, in_bins));
  if (!options.beam_hardening.empty()) last.push_back(beam_hardening_stage(binned, options.beam_hardening));

  Corrector corrector(scan, options, execution);
  const std::optional<double> white_level = corrector.calibrate();
  const auto repairs = std::make_shared<RepairCount>(shape[0]);
  ViewStream stream = corrector.stream(region, normalised, repairs);
  if (options.bad_pixels > 0) stream.stages.push_back(bad_pixel_stage(shape, options.bad_pixels));
  if (options.rings > 0) stream.stages.push_back(ring_stage(stream, options.rings, execution));
  stream.stages.insert(stream.stages.end(), last.begin(), last.end());
  return {std::move(stream), white_level, repairs};
}

CorrectionReport correct(ConstArrayView images, const References& references, ArrayView line_integrals,
                         const CorrectionOptions& options, const Execution& asked) {
  const auto on_host = [](const std::optional<ConstArrayView>& array) { return !array || array->place.is_host(); };
  const bool all_on_host = images.place.is_host() && line_integrals.place.is_host() && on_host(references.flats) &&
                           on_host(references.flats_after) && on_host(references.darks);
  const Execution execution = all_on_host ? suited_to(images.shape, options, asked) : asked;
  const auto [rows, columns] = corrected_shape({images.shape[1], images.shape[2]}, options.layout);
  const Shape expected{images.shape[0], rows, columns};
  require(line_integrals.shape == expected, "the line integrals must be {} for these images and options, got {}",
          describe(expected), describe(line_integrals.shape));
  require_apart(line_integrals, "images", images);
  wait_for_caller(execution, std::array{images.place});  // First passes use queues of their own.
  const auto source = [](const std::optional<ConstArrayView>& array) { return array ? array_source(*array) : nullptr; };
  const CorrectedScan scan = correct({.images = array_source(images),
                                      .flats = source(references.flats),
                                      .flats_after = source(references.flats_after),
                                      .darks = source(references.darks),
                                      .may_stay_on_gpu = line_integrals.place.is_host()},
                                     options, execution);
  run_stages(scan.line_integrals, {0, rows}, working_type(line_integrals.dtype), *array_sink(line_integrals),
             execution);
  return {scan.repaired(), scan.white_level};
}

}  // namespace voxray
