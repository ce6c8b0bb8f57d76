#include "voxray/projector.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "backend/devices.hpp"
#include "core/fail.hpp"
#include "recon/arguments.hpp"
#include "recon/projector/kernels.hpp"
#include "recon/projector/norm.hpp"
#include "stream/link.hpp"

namespace voxray {
namespace {

constexpr double least_step = 0.01, most_step = 100;

/// Asking how much memory is free takes longer than a small call, so copies up to this size are just made.
constexpr Index small_copy = 64 << 20;

enum class Direction { forward, adjoint };

/// What kernels were planned for. Another call may use them if it asks for the same.
struct Setting {
  Device* device;
  DType dtype;
  Index memory, device_memory;

  friend bool operator==(const Setting&, const Setting&) = default;
};

/// Kernels that no call is using. There come to be as many as there are calls at once.
class Shelf {
 public:
  /// Null if there are none for this setting.
  std::unique_ptr<Kernels> take(const Setting& setting) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(kept_, setting, &Entry::first);
    if (found == kept_.end()) {
      // Memory is not held for settings that have gone out of use.
      std::erase_if(kept_, [&](const Entry& entry) {
        return entry.first.device == setting.device && entry.first.dtype == setting.dtype;
      });
      return {};
    }
    std::unique_ptr<Kernels> kernels = std::move(found->second);
    kept_.erase(found);
    return kernels;
  }

  void put_back(const Setting& setting, std::unique_ptr<Kernels> kernels) {
    const std::scoped_lock lock(mutex_);
    kept_.emplace_back(setting, std::move(kernels));
  }

 private:
  using Entry = std::pair<Setting, std::unique_ptr<Kernels>>;

  std::mutex mutex_;
  std::vector<Entry> kept_;
};

}  // namespace

struct Projector::State {
  State(Geometry geometry, const Grid& grid, const ProjectorOptions& options)
      : geometry(std::move(geometry)), grid(grid), options(options), pair(make_scene(this->geometry, grid), options) {}

  void run(Direction direction, ConstArrayView in, ArrayView out, const Execution& execution);
  bool run_in_place(Direction direction, ConstArrayView in, ArrayView out, Device& device, const Execution& execution);

  const Geometry geometry;
  const Grid grid;
  const ProjectorOptions options;
  const Pair pair;
  std::vector<std::string> warnings;
  std::atomic_flag warned;
  std::atomic<double> norm = 0;
  Shelf shelf;
};

void Projector::State::run(Direction direction, ConstArrayView in, ArrayView out, const Execution& execution) {
  if (execution.monitor.warn && !warned.test_and_set())
    for (const std::string& warning : warnings) execution.monitor.warn(warning);
  const std::vector<Device*> devices = open_devices(execution, std::array{in.place, out.place});
  const bool on_device = devices.size() == 1 && in.place == out.place && in.place == devices.front()->place();
  if (on_device && run_in_place(direction, in, out, *devices.front(), execution)) return;
  if (direction == Direction::forward)
    pair.project(in, out, execution);
  else
    pair.backproject(in, out, execution);
}

/// False if memory is too short for the whole job at once.
bool Projector::State::run_in_place(Direction direction, ConstArrayView in, ArrayView out, Device& device,
                                    const Execution& execution) {
  const DType dtype = working_type(out.dtype);
  const bool copy_in = !stack_of(in).usable_at(in.place, dtype), copy_out = !stack_of(out).usable_at(out.place, dtype);
  const Index copied_bytes = ((copy_in ? count(in.shape) : 0) + (copy_out ? count(out.shape) : 0)) * size_of(dtype);
  const Setting setting{&device, dtype, execution.memory, execution.device_memory};
  std::unique_ptr<Kernels> kernels = shelf.take(setting);
  if (!kernels || copied_bytes > small_copy) {
    const Index spare = memory_at(execution, device) - copied_bytes;
    if (spare / 2 < Kernels::least_memory(pair, dtype)) return false;
    if (!kernels) kernels = std::make_unique<Kernels>(pair, device, dtype, spare / 2);
  }
  const auto callers = execution.stream && !device.place().is_host() ? device.queue(execution.stream) : nullptr;
  Queue& queue = callers ? *callers : kernels->queue();
  const FinishOnError settle(callers ? nullptr : &queue);
  const Range views{0, geometry.views()};
  Watch watch(execution.monitor, direction == Direction::forward ? "projecting" : "back-projecting",
              static_cast<double>(views.size()));
  watch.check();
  {
    const Array dense_in = copy_in ? queue.allocate(in.shape, dtype) : Array();
    const Array dense_out = copy_out ? queue.allocate(out.shape, dtype) : Array();
    if (copy_in) convert(queue, dense_in, in);
    const ConstArrayView from = copy_in ? ConstArrayView(dense_in) : in;
    const ArrayView to = copy_out ? ArrayView(dense_out) : out;
    if (direction == Direction::forward)
      kernels->project(queue, from, views, to, watch);
    else
      kernels->backproject(queue, from, views, to, watch);
    if (copy_out) convert(queue, out, dense_out);
  }
  if (!callers) queue.finish();
  shelf.put_back(setting, std::move(kernels));
  watch.finish();
  return true;
}

Projector::Projector(Geometry geometry, Grid grid, ProjectorOptions options)
    : state_(std::make_shared<State>(std::move(geometry), grid, options)) {
  require(options.step >= least_step && options.step <= most_step, "step must be from {} to {} voxels, got {}",
          least_step, most_step, options.step);
  require_in_view(state_->pair.scene);
  if (auto complaint = radians_complaint(state_->geometry)) state_->warnings.push_back(std::move(*complaint));
}

const Geometry& Projector::geometry() const { return state_->geometry; }
const Grid& Projector::grid() const { return state_->grid; }
const ProjectorOptions& Projector::options() const { return state_->options; }
const std::vector<std::string>& Projector::warnings() const {
  state_->warned.test_and_set();
  return state_->warnings;
}

void Projector::apply(ConstArrayView volume, ArrayView projections, const Execution& execution) const {
  require_volume("the volume", volume, grid());
  require_projections("out", projections, geometry());
  require_apart(projections, "the volume", volume);
  state_->run(Direction::forward, volume, projections, execution);
}

void Projector::apply_adjoint(ConstArrayView projections, ArrayView volume, const Execution& execution) const {
  require_projections("the projections", projections, geometry());
  require_volume("out", volume, grid());
  require_apart(volume, "the projections", projections);
  state_->run(Direction::adjoint, projections, volume, execution);
}

std::optional<Projector> Projector::stacked(Index count) const {
  if (geometry().beam() != Beam::parallel || grid().axes() != Axes{} || !is_planar(state_->pair.scene)) return {};
  std::vector<View> views(geometry().vectors().begin(), geometry().vectors().end());
  for (View& view : views) {
    view.source.z = view.center.z = view.column_step.z = 0;
    view.row_step = {0, 0, 1};
  }
  const Grid& one = grid();
  return Projector(Geometry::from_vectors(std::move(views), {count, geometry().columns()}, Beam::parallel),
                   Grid({count, one.shape()[1], one.shape()[2]}, {1.0, one.voxel()[1], one.voxel()[2]},
                        {0.0, one.center()[1], one.center()[2]}),
                   options());
}

double Projector::norm(const Execution& execution) const {
  if (state_->norm == 0) state_->norm = largest_singular_value(state_->pair.scene, options(), execution);
  return state_->norm;
}

bool operator==(const Projector& a, const Projector& b) {
  return a.geometry() == b.geometry() && a.grid() == b.grid() && a.options() == b.options();
}

}  // namespace voxray
