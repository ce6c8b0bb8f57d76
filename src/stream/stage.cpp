#include "stream/stage.hpp"

namespace voxray {
namespace {

class Conversion final : public Stage {
 public:
  explicit Conversion(ImageShape shape) : shape_(shape) {}

  ImageShape output_shape() const override { return shape_; }
  bool takes_any_type() const override { return true; }

  std::unique_ptr<StageRun> start(Queue& /*queue*/, Range /*rows*/, Index /*views*/, DType /*dtype*/) const override {
    return run_of([](Queue& queue, Range, ConstArrayView in, ArrayView out) { convert(queue, out, in); });
  }

 private:
  ImageShape shape_;
};

}  // namespace

std::vector<Range> bands_through(const Stages& stages, Range rows) {
  std::vector<Range> bands(stages.size() + 1, rows);
  for (Index i = std::ssize(stages) - 1; i >= 0; --i) bands[i] = stages[i]->rows_needed(bands[i + 1]);
  return bands;
}

std::shared_ptr<const Stage> conversion_stage(ImageShape shape) { return std::make_shared<Conversion>(shape); }

}  // namespace voxray
