// The host's side of tile_kernel.cuh: it packs the volume's planes, a few hundred at a time, and launches.
#include <map>

#include "backend/cuda/elementwise.cuh"
#include "backend/cuda/tile_scheme.cuh"

namespace voxray::cuda {
namespace {

/// Planes of x are the volume turned over: [x][z][y].
struct PackPlanesOfX {
  Span<const float> volume;

  __device__ float operator()(int z, int x, int y) const { return y < volume.rows ? volume(z, y, x) : 0; }
};

/// The others keep the volume's rows: [y][z][x] and [z][y][x].
struct CopyPlanes {
  Span<const float> planes;
  Packed to;

  __device__ void operator()(Index plane, Index line, Index chunk) const {
    const auto at = [&](int i) { return __float_as_uint(planes.or_zero(plane, line, 4 * chunk + i)); };
    const_cast<uint4*>(to.image(plane))[line * to.line_stride + chunk] = {at(0), at(1), at(2), at(3)};
  }
};

void pack_planes(CudaQueue& queue, ConstArrayView volume, int axis, Range planes, const Packed& to) {
  volume = volume.part(2 - axis, planes);
  if (axis == 0) {
    const Packed by_slice{to.data, to.line_stride, static_cast<int>(to.image_stride), int(planes.size()), to.chunks};
    pack<float>(queue, by_slice, volume.shape[0], PackPlanesOfX{volume});
    return;
  }
  if (axis == 1) {
    std::swap(volume.shape[0], volume.shape[1]);
    std::swap(volume.strides[0], volume.strides[1]);
  }
  map(queue, {planes.size(), to.lines, to.chunks}, CopyPlanes{volume, to});
}

class JosephProjection final : public Projection {
 public:
  JosephProjection(CudaQueue& queue, const Scene& scene, Index scratch_bytes)
      : scene_(scene),
        level_(steps_level(scene)),
        poses_(upload_bytes(queue, std::span(scene.poses))),
        order_(queue.allocate({1, 1, scene.views()}, DType::int32)) {
    Index most = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const Index plane_bytes = plane_layout(scene.volume, axis).image_stride * chunk_bytes;
      batch_.at(axis) =
          std::clamp<Index>(scratch_bytes / plane_bytes, 1, std::min<Index>(scene.volume[2 - axis], most_planes));
      most = std::max(most, batch_.at(axis) * plane_bytes);
    }
    scratch_ = queue.allocate_bytes(most);
  }

  void run(Queue& any, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    CudaQueue& queue = native(any);
    constexpr std::size_t most_schemes = 4096;
    if (schemes_.size() > most_schemes) schemes_.clear();
    const TileScheme& scheme =
        schemes_.try_emplace({views.begin, views.end}, scene_, views, level_, queue.card()).first->second;
    if (write == Write::replace) fill(queue, projections, 0);
    if (!scheme.order.empty())
      queue.copy(order_.part(2, {0, views.size()}), view_of(scheme.order.data(), {1, 1, views.size()}));
    TileJob job{.staging = {.room = scheme.shape.room, .copies = queue.card().limits.copies},
                .rays = {static_cast<const Pose*>(poses_.data) + views.begin, scene_.optics, scene_.voxel},
                .order = scheme.order.empty() ? nullptr : order_.as<int>(),
                .views_per_tile = scheme.shape.views,
                .projections = projections,
                .aligned = slices_lie_on_rows(scene_)};
    for (job.axis = 0; job.axis < 3; ++job.axis)
      if ((scheme.axes >> job.axis & 1U) != 0) run_axis(queue, volume, job, scheme.shape);
  }

 private:
  void run_axis(CudaQueue& queue, const ConstArrayView& volume, TileJob job, const TileShape& shape) const {
    const Current current(queue.card().ordinal);
    const Shape projections{job.projections.images, job.projections.rows, job.projections.columns};
    job.staging.images = plane_layout(scene_.volume, job.axis);
    job.staging.images.data = static_cast<const uint4*>(scratch_.data);
    const Boxes boxes = shape.kernel ? Boxes(job.staging, batch_.at(job.axis)) : Boxes();
    for (const Range planes : equal_parts(scene_.volume[2 - job.axis], batch_.at(job.axis))) {
      job.first_plane = static_cast<int>(planes.begin);
      job.plane_count = static_cast<int>(planes.size());
      pack_planes(queue, volume, job.axis, planes, job.staging.images);
      if (shape.kernel)
        launch(queue, shape.kernel, {shape.blocks(projections), tile_threads, job.staging.shared_bytes()},
               TraceRay{job}, boxes);
      else
        map(queue, projections, TraceRay{job});
    }
  }

  Scene scene_;
  bool level_;
  std::array<Index, 3> batch_{};  // Planes for each launch, by axis.
  Array poses_, order_, scratch_;
  std::map<std::pair<Index, Index>, TileScheme> schemes_;
};

}  // namespace

std::unique_ptr<Projection> joseph_tiles(CudaQueue& queue, const Scene& scene, Index scratch_bytes) {
  if (plane_layout(scene.volume, 0).image_stride > INT32_MAX) return nullptr;
  return std::make_unique<JosephProjection>(queue, scene, scratch_bytes);
}

}  // namespace voxray::cuda
