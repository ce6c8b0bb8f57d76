// The host's side of brick_kernel.cuh: it sizes the bricks for a scene and a GPU, and packs and launches.
#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "backend/cuda/brick_kernel.cuh"
#include "backend/cuda/pack.cuh"
#include "backend/cuda/plans.hpp"

namespace voxray::cuda {

template <class Method>
BrickJob brick_job(const Scene& scene) {
  const auto tiles = [](Index n, Index size) { return static_cast<unsigned>(ceil_div(n, size)); };
  return {.packed = Method::layout(scene),
          .optics = scene.optics,
          .single_fan = scene.single_fan,
          .aligned = slices_lie_on_rows(scene),
          .tiling = {tiles(scene.volume[2], brick_width), tiles(scene.volume[1], brick_width),
                     tiles(scene.volume[0], Method::height)}};
}

/// The sizes of patches, in chunks and in order, for bricks from all over the volume in views from all over the scan.
template <class Method>
std::vector<int> sample_patches(const Scene& scene) {
  BrickJob job = brick_job<Method>(scene);
  job.room = {UINT16_MAX};
  std::vector<int> sizes{0};
  for (const Index view : sample_of(scene.views(), 16))
    for (int i = 0; i < 27; ++i) {
      const int3 brick = make_int3((job.tiling.x - 1) * (i % 3) / 2, (job.tiling.y - 1) * (i / 3 % 3) / 2,
                                   (job.tiling.z - 1) * (i / 9) / 2);
      const Patch patch = view_from<Method>(job, scene.poses[view], middle_of<Method>(brick)).patch;
      if (patch.flags == Patch::too_large) sizes.push_back(UINT16_MAX);
      if (patch.total > 0) sizes.push_back(patch.total);
    }
  std::ranges::sort(sizes);
  return sizes;
}

/// The room for all the patches, or if the GPU has too little, for the given fraction of them. It takes all that is to
/// spare at the same occupancy.
template <class Method>
std::optional<Room> room_for(const Scene& scene, const Card& card, double fraction) {
  if constexpr (!Method::stages) return Room{};
  const std::vector<int> sizes = sample_patches<Method>(scene);
  constexpr Index fixed = most_brick_views * sizeof(BrickView) + 2 * sizeof(typename Method::Table) + 64;
  const auto room_at = [&](int blocks) {
    return Room{static_cast<int>((shared_memory_each(card, blocks) - fixed) / (2 * chunk_bytes))};
  };
  for (int blocks = Method::blocks; blocks > 0; --blocks)
    if (room_at(blocks).chunks > sizes.back() * 11 / 10) return room_at(blocks);
  const auto held = std::ranges::upper_bound(sizes, room_at(1).chunks) - sizes.begin();
  if (static_cast<double>(held) >= fraction * static_cast<double>(sizes.size())) return room_at(1);
  return {};
}

template <class Method>
class BrickBackprojection final : public Backprojection {
 public:
  BrickBackprojection(CudaQueue& queue, const Scene& scene, Room room, Index views, Index scratch_bytes)
      : job_(brick_job<Method>(scene)), voxel_(scene.voxel), poses_(upload_bytes(queue, std::span(scene.poses))) {
    const Index view_bytes = job_.packed.image_stride * chunk_bytes;
    batch_ = std::clamp<Index>(scratch_bytes / view_bytes, 1, std::min<Index>(views, most_brick_views));
    scratch_ = queue.allocate_bytes(batch_ * view_bytes);
    job_.packed.data = static_cast<const uint4*>(scratch_.data);
    job_.room = room;
    job_.async = queue.card().limits.ampere;
  }

  void run(Queue& queue, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    BrickJob job = job_;
    for (const Range batch : equal_parts(views.size(), batch_)) {
      job.poses = static_cast<const Pose*>(poses_.data) + views.begin + batch.begin;
      job.views = static_cast<int>(batch.size());
      job.add = write == Write::add || batch.begin > 0;
      const auto plain = Method::plain(projections.part(0, batch), volume, {job.poses, job.optics, voxel_}, job);
      pack<typename Method::Element>(native(queue), job.packed, job.views,
                                     typename Method::Pack{plain.projections, plain.rays});
      launch(native(queue), brick_kernel<Method>,
             {job.tiling.count(), brick_threads, 2 * job.room.chunks * chunk_bytes}, job, plain);
    }
  }

 private:
  BrickJob job_;
  Vec3 voxel_;
  Index batch_ = 1;
  Array poses_, scratch_;
};

/// The first of the methods, from the tallest bricks down, that suits the volume's height, fills the GPU and has room.
template <class Method, class... Shorter>
std::unique_ptr<Backprojection> brick_plan(CudaQueue& queue, const Scene& scene, Index views, Index scratch_bytes) {
  const BrickJob job = brick_job<Method>(scene);
  if (!is_addressable(job.packed)) return nullptr;
  bool suits = true;
  if constexpr (sizeof...(Shorter) > 0) {
    using Next = std::tuple_element_t<0, std::tuple<Shorter...>>;
    // A view costs a thread about as much as eight more voxels.
    const auto cost = [&](Index height) { return ceil_div(scene.volume[0], height) * (height + 8); };
    suits = cost(Method::height) < cost(Next::height) && (Next::height == 1 || fills(queue.card(), job.tiling.count()));
  }
  const double fraction = sizeof...(Shorter) > 1 ? 0.98 : 0.7;
  if (const auto room = suits ? room_for<Method>(scene, queue.card(), fraction) : std::nullopt)
    return std::make_unique<BrickBackprojection<Method>>(queue, scene, *room, views, scratch_bytes);
  if constexpr (sizeof...(Shorter) > 0) return brick_plan<Shorter...>(queue, scene, views, scratch_bytes);
  return nullptr;
}

}  // namespace voxray::cuda
