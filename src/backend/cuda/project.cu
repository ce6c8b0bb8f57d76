// The host's side of tile_kernel.cuh: it packs the volume's planes, a few hundred at a time, and launches.
#include <map>

#include "backend/cuda/elementwise.cuh"
#include "backend/cuda/tile_scheme.cuh"

namespace voxray::cuda {
namespace {

/// Planes of x are the volume turned over: [x][z][y].
template <class Value>
struct PackPlanesOfX {
  Span<const float> volume;

  __device__ Value operator()(int z, int x, int y) const {
    return value_at<Value>(z, volume.images, [&](int slice) { return y < volume.rows ? volume(slice, y, x) : 0; });
  }
};

/// The others keep the volume's rows: [y][z][x] and [z][y][x].
template <class Value>
struct CopyPlanes {
  struct alignas(chunk_bytes) Chunk {
    static constexpr int size = chunk_bytes / sizeof(Value);
    Value values[size];
  };

  Span<const float> planes;
  Packed to;

  __device__ void operator()(Index plane, Index line, Index chunk) const {
    Chunk made;
#pragma unroll
    for (int i = 0; i < Chunk::size; ++i)
      made.values[i] =
          value_at<Value>(line, planes.rows, [&](int j) { return planes.or_zero(plane, j, Chunk::size * chunk + i); });
    reinterpret_cast<Chunk*>(const_cast<uint4*>(to.image(plane)))[line * to.line_stride + chunk] = made;
  }
};

/// The planes of y or of z, as images.
ConstArrayView planes_of(ConstArrayView volume, int axis) {
  if (axis == 1) {
    std::swap(volume.shape[0], volume.shape[1]);
    std::swap(volume.strides[0], volume.strides[1]);
  }
  return volume;
}

/// Whether the volume's rows are whole chunks, so that its planes of y and of z can be staged from where they lie.
bool lies_packed(ConstArrayView volume) {
  const auto in_chunks = [](Index floats) { return floats > 0 && floats % 4 == 0 && floats / 4 < most_line_stride; };
  return reinterpret_cast<std::uintptr_t>(volume.data) % chunk_bytes == 0 && in_chunks(volume.shape[2]) &&
         in_chunks(volume.strides[0]) && in_chunks(volume.strides[1]);
}

/// The planes across an axis of a part of the volume: in `scratch`, or without any, where they lie.
template <class Value>
Packed packed_planes(CudaQueue& queue, ConstArrayView part, int axis, const void* scratch) {
  Packed planes = plane_layout(part.shape, axis, copies_in<Value>);
  planes.data = static_cast<const uint4*>(scratch ? scratch : part.data);
  const ConstArrayView images = planes_of(part, axis);
  if (axis == 0) {
    pack<Value>(queue, crosswise(planes, part.shape[2]), planes.lines, PackPlanesOfX<Value>{part});
  } else if (scratch) {
    map(queue, {images.shape[0], planes.lines, planes.chunks}, CopyPlanes<Value>{images, planes});
  } else {
    planes.image_stride = images.strides[0] / 4;
    planes.line_stride = static_cast<int>(images.strides[1] / 4);
  }
  return planes;
}

class JosephProjection final : public Projection {
 public:
  JosephProjection(CudaQueue& queue, const Scene& scene, Index scratch_bytes)
      : scene_(scene),
        level_(steps_level(scene)),
        mirrored_(level_ && is_mirrored(scene)),
        rays_(queue, scene),
        order_(queue.allocate({1, 1, scene.views()}, DType::int32)) {
    Index most = 0;
    for (int axis = 0; axis < (level_ ? 2 : 3); ++axis) {
      const auto bytes = [&](int copies) {
        return plane_layout(scene.volume, axis, copies).image_stride * chunk_bytes;
      };
      const Index plane_bytes = std::max(bytes(1), mirrored_ ? bytes(2) : 0);
      batch_.at(axis) =
          std::clamp<Index>(scratch_bytes / plane_bytes, 1, std::min<Index>(scene.volume[2 - axis], most_planes));
      most = std::max(most, batch_.at(axis) * plane_bytes);
    }
    scratch_of_x_ = scratch_ = queue.allocate_bytes(most);
    has_room_for_x_ = 2 * most <= scratch_bytes;
  }

  void run(Queue& any, ConstArrayView volume, Range views, ArrayView projections, Write write) override {
    CudaQueue& queue = native(any);
    constexpr std::size_t most_schemes = 4096;
    if (schemes_.size() > most_schemes) schemes_.clear();
    const TileScheme& scheme =
        schemes_.try_emplace({views.begin, views.end}, scene_, views, level_, mirrored_, queue.card()).first->second;
    if (write == Write::replace) fill(queue, projections, 0);
    if (!scheme.order.empty())
      queue.copy(order_.part(2, {0, views.size()}), view_of(scheme.order.data(), {1, 1, views.size()}));
    TileJob job{.staging = {.room = scheme.shape.room, .copies = queue.card().limits.copies},
                .rays = rays_.from(views.begin),
                .order = scheme.order.empty() ? nullptr : order_.as<int>(),
                .views_per_tile = scheme.shape.views,
                .projections = projections,
                .aligned = slices_lie_on_rows(scene_),
                .copies = scheme.shape.copies};
    const void* scratch = job.copies == 1 && lies_packed(volume) ? nullptr : scratch_.data;
    // The tiles of one axis may not fill the GPU. Those of x have other rays, and run beside the rest if they can.
    const bool others_too = (scheme.axes & 1U) != 0 && scheme.axes != 1;
    if (others_too && scratch == scratch_of_x_.data && has_room_for_x_)
      scratch_of_x_ = queue.allocate_bytes(scratch_.bytes());
    const bool fork = others_too && scratch != scratch_of_x_.data;
    if (fork && !side_) side_ = queue.device().queue({});
    if (fork) side_->wait(*queue.record());
    for (const int axis : {1, 2, 0}) {
      job.axis = axis;
      if ((scheme.axes >> axis & 1U) != 0)
        run_axis(fork && axis == 0 ? native(*side_) : queue, volume, axis == 0 ? scratch_of_x_.data : scratch, job,
                 scheme.shape);
    }
    if (fork) queue.wait(*side_->record());
  }

 private:
  void run_axis(CudaQueue& queue, const ConstArrayView& volume, const void* scratch, TileJob job,
                const TileShape& shape) const {
    const Current current(queue.card().ordinal);
    const Shape projections{job.projections.images, job.projections.rows, job.projections.columns};
    const auto packed = job.copies == 2 ? packed_planes<Twins> : packed_planes<float>;
    for (const Range planes : equal_parts(scene_.volume[2 - job.axis], batch_.at(job.axis))) {
      job.first_plane = static_cast<int>(planes.begin);
      job.plane_count = static_cast<int>(planes.size());
      job.staging.images = packed(queue, volume.part(2 - job.axis, planes), job.axis, scratch);
      if (shape.kernel)
        launch(queue, shape.kernel, {shape.blocks(projections), tile_threads, job.staging.shared_bytes()},
               TraceRay{job}, Boxes(job.staging, planes.size()));
      else
        map(queue, projections, TraceRay{job});
    }
  }

  Scene scene_;
  bool level_, mirrored_, has_room_for_x_ = false;
  std::array<Index, 3> batch_{};  // Planes for each launch, by axis.
  DeviceRays rays_;
  Array order_, scratch_, scratch_of_x_;
  std::unique_ptr<Queue> side_;
  std::map<std::pair<Index, Index>, TileScheme> schemes_;
};

}  // namespace

std::unique_ptr<Projection> joseph_tiles(CudaQueue& queue, const Scene& scene, Index scratch_bytes) {
  if (plane_layout(scene.volume, 0, 2).image_stride > INT32_MAX) return nullptr;
  return std::make_unique<JosephProjection>(queue, scene, scratch_bytes);
}

}  // namespace voxray::cuda
