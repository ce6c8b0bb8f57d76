// The host's side of brick_kernel.cuh: it sizes the bricks for a scene and a GPU, and packs and launches.
#pragma once

#include <algorithm>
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
                          tiles(own_part<typename Method::Value>(scene.volume[0]), Method::height)}};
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
      : job_(job), batch_(std::min<Index>(views, most_brick_views)), rays_(queue, scene) {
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
      const plain::Rays rays = rays_.from(views.begin + batch.begin);
      job.poses = rays.poses;
      job.views = static_cast<int>(batch.size());
      job.add = write == Write::add || batch.begin > 0;
      const auto plain = Method::plain(projections.part(0, batch), volume, rays, job);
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
  Index batch_;
  DeviceRays rays_;
  Array scratch_;
};

/// Of one view, for a column of the volume. A view costs a thread about as much as six more voxels.
template <class Method>
double cost_of(const Scene& scene, bool mirrored) {
  using Value = typename Method::Value;
  if (copies_in<Value> == 2 && !mirrored) return HUGE_VAL;
  const double each = copies_in<Value> == 2 ? 1.5 : 1;
  return static_cast<double>(ceil_div(own_part<Value>(scene.volume[0]), Method::height)) * (each * Method::height + 6);
}

/// The first of the methods, from the tallest bricks down, that suits the volume's height, fills the GPU and has room.
/// `mirrored` allows those with twins.
template <class Method, class... Shorter>
std::unique_ptr<Backprojection> brick_plan(CudaQueue& queue, const Scene& scene, Index views, Index scratch_bytes,
                                           bool mirrored = false) {
  const auto next = [&]() -> std::unique_ptr<Backprojection> {
    if constexpr (sizeof...(Shorter) > 0) return brick_plan<Shorter...>(queue, scene, views, scratch_bytes, mirrored);
    return nullptr;
  };
  if (((cost_of<Method>(scene, mirrored) >= cost_of<Shorter>(scene, mirrored)) || ...)) return next();
  const Card& card = queue.card();
  BrickJob job = brick_job<Method>(scene, card);
  constexpr bool has_second_best = ((Shorter::stages && Shorter::height > 1) || ...);
  if (!is_addressable(job.staging.images) || (has_second_best && !fills(card, job.tiling.count()))) return next();
  if (Method::stages) {
    const Fit fit(job.staging.room, sample_patches<Method>(scene, job), card, Method::blocks,
                  most_brick_views * sizeof(BrickView) + 2 * sizeof(typename Method::Table));
    job.staging.room = fit.room;
    // What does not fit is slow, but the last that stages is still better than none.
    constexpr double least_held = has_second_best ? 0.98 : 0.7;
    const bool holds = copies_in<typename Method::Value> == 2 ? fit.held >= 1 : fit.held >= least_held;
    if (!holds || fit.mean_chunks >= Method::most_chunks * brick_threads * Method::height) return next();
  }
  return std::make_unique<BrickBackprojection<Method>>(queue, scene, job, views, scratch_bytes);
}

}  // namespace voxray::cuda
