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
BrickJob brick_job(const Scene& scene, const Card& card) {
  const auto tiles = [](Index n, Index size) { return static_cast<unsigned>(ceil_div(n, size)); };
  BrickJob job{.staging = {.room = {.widths = 0, .chunks = 0}},
               .optics = scene.optics,
               .single_fan = scene.single_fan,
               .aligned = slices_lie_on_rows(scene),
               .tiling = {tiles(scene.volume[2], brick_width), tiles(scene.volume[1], brick_width),
                          tiles(scene.volume[0], Method::height)}};
  // With an odd number of chunks, neighbouring columns start in different banks.
  if constexpr (Method::stages) job.staging = {.room = open_room(3, 2, card), .copies = card.limits.copies};
  if constexpr (Method::packs) job.staging.images = Method::layout(scene);
  return job;
}

/// The patches of bricks from all over the volume, in views from all over the scan.
template <class Method>
std::vector<Patch> sample_patches(const Scene& scene, const BrickJob& job) {
  std::vector<Patch> patches;
  for (const Index view : sample_of(scene.views(), 16))
    for (int i = 0; i < Tiling::samples; ++i) {
      const Patch patch = view_from<Method>(job, scene.poses[view], middle_of<Method>(job.tiling.sample(i))).patch;
      if (patch.lines > 0 || patch.flags == Patch::too_large) patches.push_back(patch);
    }
  return patches;
}

template <class Method>
class BrickBackprojection final : public Backprojection {
 public:
  BrickBackprojection(CudaQueue& queue, const Scene& scene, const BrickJob& job, Index views, Index scratch_bytes)
      : job_(job),
        voxel_(scene.voxel),
        batch_(std::min<Index>(views, most_brick_views)),
        poses_(upload_bytes(queue, std::span(scene.poses))) {
    if constexpr (Method::packs) {
      const Index view_bytes = job_.staging.images.image_stride * chunk_bytes;
      batch_ = std::clamp<Index>(scratch_bytes / view_bytes, 1, batch_);
      scratch_ = queue.allocate_bytes(batch_ * view_bytes);
      job_.staging.images.data = static_cast<const uint4*>(scratch_.data);
      const Current current(queue.card().ordinal);
      boxes_ = Boxes(job_.staging, batch_);
    }
  }

  void run(Queue& queue, ConstArrayView projections, Range views, ArrayView volume, Write write) override {
    BrickJob job = job_;
    for (const Range batch : equal_parts(views.size(), batch_)) {
      job.poses = static_cast<const Pose*>(poses_.data) + views.begin + batch.begin;
      job.views = static_cast<int>(batch.size());
      job.add = write == Write::add || batch.begin > 0;
      const auto plain = Method::plain(projections.part(0, batch), volume, {job.poses, job.optics, voxel_}, job);
      if constexpr (Method::packs)
        pack<typename Method::Element>(native(queue), job.staging.images, job.views,
                                       typename Method::Pack{plain.projections, plain.rays});
      launch(native(queue), brick_kernel<Method>, {job.tiling.count(), brick_threads, job.staging.shared_bytes()}, job,
             plain, boxes_);
    }
  }

 private:
  BrickJob job_;
  Boxes boxes_;
  Vec3 voxel_;
  Index batch_;
  Array poses_, scratch_;
};

/// The first of the methods, from the tallest bricks down, that suits the volume's height, fills the GPU and has room.
template <class Method, class... Shorter>
std::unique_ptr<Backprojection> brick_plan(CudaQueue& queue, const Scene& scene, Index views, Index scratch_bytes) {
  const Card& card = queue.card();
  BrickJob job = brick_job<Method>(scene, card);
  bool suits = is_addressable(job.staging.images);
  if constexpr (sizeof...(Shorter) > 0) {
    using Next = std::tuple_element_t<0, std::tuple<Shorter...>>;
    // A view costs a thread about as much as six more voxels.
    const auto cost = [&](Index height) { return ceil_div(scene.volume[0], height) * (height + 6); };
    suits = suits && cost(Method::height) < cost(Next::height) &&
            (Next::height == 1 || !Next::stages || fills(card, job.tiling.count()));
  }
  if (suits && Method::stages) {
    const Fit fit(job.staging.room, sample_patches<Method>(scene, job), card, Method::blocks,
                  most_brick_views * sizeof(BrickView) + 2 * sizeof(typename Method::Table));
    job.staging.room = fit.room;
    // What does not fit is slow, but the last that stages is still better than none.
    suits = fit.held >= (((Shorter::stages && Shorter::height > 1) || ...) ? 0.98 : 0.7) &&
            fit.mean_chunks < Method::most_chunks * brick_threads * Method::height;
  }
  if (suits) return std::make_unique<BrickBackprojection<Method>>(queue, scene, job, views, scratch_bytes);
  if constexpr (sizeof...(Shorter) > 0) return brick_plan<Shorter...>(queue, scene, views, scratch_bytes);
  return nullptr;
}

}  // namespace voxray::cuda
