#include "stream/summing.hpp"

#include <algorithm>
#include <utility>

#include "backend/common/fbp_functors.hpp"
#include "core/ranges.hpp"

namespace voxray {
namespace {

/// The tuned float kernels sum each burst from zero, so a burst's rounding does not grow with the total.
class Bursts final : public Backprojection {
 public:
  Bursts(std::unique_ptr<Backprojection> kernel, Array burst) : kernel_(std::move(kernel)), burst_(std::move(burst)) {}

  void run(Queue& queue, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    in_bursts(&Backprojection::run, queue, projections, views, volume, write);
  }

  void run_stack(Queue& queue, ConstArrayView rows, Range views, ArrayView slices, Write write) override {
    in_bursts(&Backprojection::run_stack, queue, rows, views, slices, write);
  }

 private:
  void in_bursts(decltype(&Backprojection::run) sum, Queue& queue, ConstArrayView projections, Range views,
                 ArrayView volume, Write write) {
    for (const Range some : split({0, views.size()}, views_in_burst)) {
      (*kernel_.*sum)(queue, projections.part(0, some), {views.begin + some.begin, views.begin + some.end}, burst_,
                      Write::replace);
      if (some.begin == 0 && write == Write::replace)
        convert(queue, volume, burst_);
      else
        queue.map(volume.shape, AddInDouble{volume, burst_});
    }
  }

  std::unique_ptr<Backprojection> kernel_;
  Array burst_;
};

}  // namespace

std::unique_ptr<Backprojection> plan_summing(Queue& queue, const Scene& scene, Sampling sampling, Reals reals,
                                             const Shape& shape, Index views, Index scratch_bytes) {
  if (!reals.mixed()) return queue.backprojection(scene, sampling, reals.arithmetic, views, scratch_bytes);
  auto kernel = queue.backprojection(scene, sampling, reals.arithmetic, std::min(views, views_in_burst), scratch_bytes);
  return std::make_unique<Bursts>(std::move(kernel), queue.allocate(shape, reals.arithmetic));
}

}  // namespace voxray
