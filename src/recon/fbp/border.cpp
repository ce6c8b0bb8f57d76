#include "recon/fbp/border.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "geometry/footprint.hpp"

namespace voxray {
namespace {

/// The rows of the image that some rows of the result show.
Range shown(const Continuation& rows, Range band) {
  if (band.empty()) return {};
  const Range image{rows(band.begin), rows(band.end - 1) + 1};
  return rows.wrap && image.size() != band.size() ? Range{0, rows.size} : image;
}

class WideningStage final : public Stage {
 public:
  explicit WideningStage(const Widening& widening) : widening_(widening) {}

  ImageShape output_shape() const override { return widening_.shape; }
  Range rows_needed(Range rows) const override { return shown(widening_.rows, rows); }

  std::unique_ptr<StageRun> start(Queue& /*queue*/, Range band, Index /*views*/, DType dtype) const override {
    Continuation rows = widening_.rows;
    rows.first += static_cast<int>(band.begin);
    return run_of([rows, dtype, columns = widening_.columns, first_row = rows_needed(band).begin](
                      Queue& queue, Range /*views*/, ConstArrayView in, ArrayView out) {
      with_real(dtype, [&]<class T>(T) { queue.map(out.shape, ContinueImages<T>{in, first_row, rows, columns, out}); });
    });
  }

 private:
  Widening widening_;
};

/// The pixels that bilinear samples in `shadow` read, with those of the detector.
Range pixels_under(Interval shadow, Index size, std::string_view axis) {
  const double low = std::min(0.0, std::floor(shadow.low)), high = std::max<double>(size, std::ceil(shadow.high) + 1);
  const Index most = 8 * size + 4096;
  require(high - low <= static_cast<double>(most),
          "with an edge or wrapped border, the grid's shadow may span up to {} {}, and it spans {:.0f}; use a smaller "
          "grid that keeps clear of the source, or the zero border",
          most, axis, high - low);
  return {static_cast<Index>(low), static_cast<Index>(high)};
}

}  // namespace

std::optional<Widening> widen(Scene& scene, Border border) {
  require_in_view(scene);
  if (border == Border::zero) return {};
  const Vec3 last{scene.volume[2] - 1.0, scene.volume[1] - 1.0, scene.volume[0] - 1.0};
  Footprint shadow;
  for (const Pose& pose : scene.poses) {
    const auto [rows, columns] = footprint(pose, scene.optics, {}, last);
    if (rows.low > rows.high) continue;
    for (const double row : {rows.low, rows.high}) shadow.rows.include(row);
    for (const double column : {columns.low, columns.high}) shadow.columns.include(column);
  }
  const Range rows = pixels_under(shadow.rows, scene.rows, "rows");
  const Range columns = pixels_under(shadow.columns, scene.columns, "columns");
  const auto continued = [&](Range pixels, Index size) {
    return Continuation{static_cast<int>(pixels.begin), static_cast<int>(size), border == Border::wrap};
  };
  const Widening widening{
      continued(rows, scene.rows), continued(columns, scene.columns), {rows.size(), columns.size()}};
  scene.rows = rows.size();
  scene.columns = columns.size();
  for (Pose& pose : scene.poses) {
    pose.row0 -= static_cast<double>(rows.begin);
    pose.column0 -= static_cast<double>(columns.begin);
  }
  return widening;
}

std::shared_ptr<Stage> widening_stage(const Widening& widening) { return std::make_shared<WideningStage>(widening); }

Stages border_stages(Scene& scene, Border border) {
  const auto widening = widen(scene, border);
  return widening ? Stages{widening_stage(*widening)} : Stages{};
}

}  // namespace voxray
