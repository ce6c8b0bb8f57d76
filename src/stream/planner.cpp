#include "stream/planner.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "stream/chunk_cache.hpp"
#include "stream/pace.hpp"

namespace voxray {
namespace {

constexpr Index largest_slot = 4 << 20, pass_block_bytes = 64 << 20, core_cache_bytes = 1 << 20;

double real(Index n) { return static_cast<double>(n); }

/// Sizes of the parts that `count` may be cut into, from the whole down. They are multiples of `alignment`, and of
/// `preferred` or a quarter of it while they are larger than that.
std::vector<Index> part_sizes(Index count, Index alignment, Index preferred) {
  std::vector<Index> sizes{count};
  for (Index parts = 2; sizes.back() > alignment; parts += std::max<Index>(1, parts / 4)) {
    const Index even = ceil_div(count, parts), unit = even > preferred       ? preferred
                                                      : even > preferred / 4 ? preferred / 4
                                                                             : 1;
    const Index size = round_up(even, std::lcm(alignment, unit));
    if (size < sizes.back()) sizes.push_back(size);
  }
  return sizes;
}

/// The seconds that three overlapping steps take, when the output comes in `parts` and the input in `pieces`.
struct Effort {
  double read = 0, compute = 0, write = 0;
  Index pieces = 1, parts = 1;
  double updates_per_run = 0;
};

/// Weighs plans for one job, and keeps the best.
class Search {
 public:
  Search(const Workload& work, const Budget& budget) : work_(work), budget_(budget) {
    for (const auto& worker : budget.workers)
      if (!worker.place.is_host()) fastest_ = worker.place;
    const Index cpus = std::ranges::count(budget.workers, Place{}, &Budget::Worker::place);
    room_ = cpus > 0 ? budget.host / cpus : budget.workers.front().memory;
    for (const auto& worker : budget.workers) room_ = std::min(room_, worker.memory);
  }

  Pace pace() const { return pace_at(fastest_, budget_.threads, slowness_of(work_.sampling, work_.reals.arithmetic)); }
  bool is_one_gpu() const { return sharers() == 1 && !fastest_.is_host(); }
  bool found() const { return best_seconds_ < HUGE_VAL; }

  /// Of the `part_sizes` of the output, those that leave a part for every worker.
  std::vector<Index> output_sizes(Index preferred) const {
    std::vector<Index> sizes = part_sizes(work_.output.shape[0], work_.output.alignment, preferred);
    while (sizes.size() > 1 && ceil_div(work_.output.shape[0], sizes.front()) < sharers()) sizes.erase(sizes.begin());
    return sizes;
  }

  Index scratch(ScratchNeed need) const { return std::clamp(room_ / 6, need.least, need.ample); }

  Index batch(Index block, Index image_bytes) const {
    const Index most = std::max<Index>(1, std::min(pace().batch_bytes, room_ / 64) / image_bytes);
    return ceil_div(block, ceil_div(block, most));
  }

  /// Seconds to move a byte between one end of the job and the device.
  double byte_seconds(const Stack& end) const {
    return !end.in_memory ? file_byte_seconds : end.array == fastest_ ? 0 : pace().host_byte;
  }

  /// The same for the input, read in bands of so many rows.
  double read_seconds(Index rows) const {
    return byte_seconds(work_.input) * real(times_decoded(work_.input, rows, budget_));
  }

  /// What a Feed holds while it makes `rows` of `block` images at a time.
  Index feed_bytes(Place place, const Plan& plan, Index block, Range rows) const {
    const Stages stages = work_.stages_at(place);
    const std::vector<Range> bands = bands_through(stages, rows);
    const Index inlets = work_.input.array == place ? 0 : block < work_.input.shape[0] || plan.slabs > 1 ? 2 : 1;
    Index bytes = inlets * block * plan.rows * work_.input.row_bytes();
    for (std::size_t i = 0; i < stages.size(); ++i) {
      const Index images = i + 1 == stages.size() ? block : plan.batch;
      bytes += images * bands[i + 1].size() * stages[i]->output_shape()[1] * size_of(work_.reals.arithmetic) +
               stages[i]->memory(bands[i + 1], plan.batch, work_.reals.arithmetic);
    }
    return bytes;
  }

  /// What it takes to make parts of so many images: an Outlet's buffers, and the sums of a burst.
  Index output_bytes(Place place, const Plan& plan, Index images) const {
    const Index buffers = work_.output.usable_at(place, work_.reals.sums) ? 0 : plan.buffers;
    return images * work_.output.shape[1] * work_.output.shape[2] *
           (buffers * size_of(work_.reals.sums) + work_.reals.burst_bytes());
  }

  /// Whether a part of the output with so many images is more than some worker can hold.
  bool too_large(Index images) const {
    return std::ranges::any_of(budget_.workers, [&](const Budget::Worker& worker) {
      return output_bytes(worker.place, {}, images) >
             (worker.place.is_host() ? std::min(worker.memory, budget_.host) : worker.memory);
    });
  }

  /// Tries `plan` with one output buffer and with two. `bytes` gives what a worker at a place holds. Returns
  /// whether the plan is the best so far.
  bool offer(Plan plan, const std::function<Index(Place, const Plan&)>& bytes, const Effort& effort) {
    bool better = false;
    for (plan.buffers = effort.parts > 1 && work_.output.array != fastest_ ? 2 : 1; plan.buffers > 0; --plan.buffers) {
      const double seconds = seconds_of(effort, plan.buffers);
      if (seconds >= best_seconds_ || !fits(plan, bytes)) continue;
      best_ = plan;
      best_seconds_ = seconds;
      better = true;
    }
    return better;
  }

  Plan best() const {
    if (found()) return best_;
    fail<OutOfMemory>("the smallest piece of this job needs {} of {}, and {} can be had; allow more, or bin the images",
                      describe_bytes(shortfall_.needed), shortfall_.setting,
                      describe_bytes(std::max<Index>(0, shortfall_.allowed)));
  }

 private:
  Index sharers() const { return std::ssize(budget_.workers) * work_.processes; }

  double seconds_of(const Effort& effort, Index buffers) const {
    const double parts = real(effort.parts), per_part = effort.compute / parts;
    const double made = std::max(per_part * real(ceil_div(effort.parts, sharers())), effort.read);
    double seconds =
        buffers == 1 ? made + effort.write : std::max(made, effort.write) + std::min(made, effort.write) / parts;
    // The first piece is awaited, and the others compete with the rest of the job for the host's memory bus.
    seconds += effort.read / real(effort.pieces) + 0.1 * effort.read;
    // Files may be much faster than supposed, and then the kernels' time is not hidden.
    if (!work_.input.in_memory || !work_.output.in_memory) seconds += effort.compute / real(sharers());
    // Workers do not finish together, and an interrupted job loses the part in hand.
    seconds += per_part * (sharers() > 1 ? 0.5 : work_.output.in_memory ? 0 : 0.05);
    double overrun = 1;
    for (const auto& worker : budget_.workers) {
      const Pace pace = pace_at(worker.place, budget_.threads, slowness_of(work_.sampling, work_.reals.arithmetic));
      overrun = std::max(overrun, effort.updates_per_run * pace.update / pace.longest_run);
    }
    return seconds * (0.9 + 0.1 * overrun);
  }

  /// Host memory for the threads that read and write for one worker.
  Index transfer_bytes(Place place, Plan& plan) const {
    const Index lanes = plan.readers * bytes_per_reader(work_.input) + plan.writers * bytes_per_writer(work_.output);
    if (place.is_host() || (work_.input.array == place && work_.output.array == place)) return lanes;
    plan.slots = round_up(2 * budget_.threads + 3, slots_per_block);  // Two blocks' pieces may be under way.
    const Index share = std::max<Index>(0, budget_.host) / 8 / plan.slots / std::ssize(budget_.workers);
    const Index row = std::max(work_.input.row_bytes(), work_.output.shape[2] * size_of(work_.reals.sums));
    plan.slot = static_cast<Index>(
        std::max(std::bit_floor<std::uint64_t>(std::min(share, largest_slot)), std::bit_ceil<std::uint64_t>(row)));
    return 2 * lanes + plan.slots * plan.slot;  // What is too large for a pinned buffer is gathered in another.
  }

  /// Completes the plan's account of memory.
  bool fits(Plan& plan, const std::function<Index(Place, const Plan&)>& bytes) {
    plan.readers = readers_of(work_.input, budget_);
    plan.writers = writers_of(work_.output, budget_);
    plan.host_bytes = plan.device_bytes = 0;
    for (const auto& [place, memory] : budget_.workers) {
      const Index held = bytes(place, plan) + plan.scratch;
      if (held > memory)
        return falls_short(place.is_host() && held > budget_.host ? "memory" : "device memory", held, memory);
      plan.host_bytes += transfer_bytes(place, plan) + (place.is_host() ? held : 0);
      if (!place.is_host()) plan.device_bytes = std::max(plan.device_bytes, held);
    }
    plan.host_bytes += work_.input.shape[0] * plan.kept_rows.size() * work_.input.row_bytes();
    return plan.host_bytes <= budget_.host || falls_short("memory", plan.host_bytes, budget_.host);
  }

  bool falls_short(const char* setting, Index needed, Index allowed) {
    if (shortfall_.needed == 0 || needed - allowed < shortfall_.needed - shortfall_.allowed)
      shortfall_ = {setting, needed, allowed};
    return false;
  }

  const Workload& work_;
  const Budget& budget_;
  Place fastest_;
  Index room_;  ///< The least that any worker has, before the host's other needs.
  Plan best_;
  double best_seconds_ = HUGE_VAL;
  struct {
    const char* setting = "memory";
    Index needed = 0, allowed = 0;
  } shortfall_;
};

/// The rows that the slabs of one thickness need.
struct Bands {
  /// Summed over the slabs: as they are stored, and as they leave the stages.
  struct Traffic {
    Index stored = 0, staged = 0;
  };

  Range widest{0, 1};     ///< As it leaves the stages.
  Index most_stored = 0;  ///< For one slab.
  Range all, all_stored;
  Traffic apart, sharing;  ///< When each slab brings in all its rows, and when only the new ones.
};

/// `rows_reached` in all views, for each slab. This is most of the time that planning takes.
std::vector<Range> rows_of(const Scene& scene, std::span<const Range> slabs) {
  const std::vector<Range> views = equal_parts(scene.views(), 128);
  std::vector<Range> parts(slabs.size() * views.size()), rows(slabs.size());
  parallel_for(std::ssize(parts),
               [&](Index i) { parts[i] = rows_reached(scene, slabs[i / views.size()], views[i % views.size()]); });
  for (std::size_t i = 0; i < parts.size(); ++i) rows[i / views.size()] = hull(rows[i / views.size()], parts[i]);
  return rows;
}

Bands bands_of(const Stages& stages, const Scene& scene, std::span<const Range> slabs) {
  Bands bands;
  const auto count_rows = [&](Bands::Traffic& traffic, Range rows) {
    traffic.stored += bands_through(stages, rows).front().size();
    traffic.staged += rows.size();
  };
  for (const Range rows : rows_of(scene, slabs)) {
    if (rows.empty()) continue;
    const Range stored = bands_through(stages, rows).front();
    count_rows(bands.apart, rows);
    count_rows(bands.sharing, rows_beyond(rows, bands.all));
    if (rows.size() >= bands.widest.size()) bands.widest = rows;
    bands.most_stored = std::max(bands.most_stored, stored.size());
    bands.all = hull(bands.all, rows);
    bands.all_stored = hull(bands.all_stored, stored);
  }
  return bands;
}

/// Of the back-projection that `plan` describes, which brings in `traffic`.
Effort effort_of(const Search& search, const Workload& work, const Scene& scene, const Plan& plan,
                 Bands::Traffic traffic) {
  const Pace pace = search.pace();
  const Index slice = scene.volume[1] * scene.volume[2], size = size_of(work.reals.arithmetic);
  const Index last = scene.volume[0] - (plan.slabs - 1) * plan.slab, runs = ceil_div(scene.views(), plan.block);
  // A view takes about twice its size when it is packed.
  const Index at_once = std::min(plan.block, plan.scratch / (2 * size * std::max<Index>(plan.rows, 1) * scene.columns));
  const Index passes = runs * (work.reals.mixed() ? ceil_div(plan.block, views_in_burst) : 1);
  const auto updates = [&](Index slices) { return real(slice) * pace.updates(slices, scene.views(), passes, at_once); };
  const Index staged =
      work.stages.empty() ? 0 : std::max(traffic.staged * scene.columns, traffic.stored * work.input.shape[2]);
  const double views = real(scene.views());
  return {.read = real(traffic.stored * work.input.row_bytes()) * views *
                  (plan.kept_rows.empty() ? search.read_seconds(plan.rows) : pace.host_byte),
          .compute =
              (real(plan.slabs - 1) * updates(plan.slab) + updates(last)) * pace.update +
              real(staged * size) * (views * pace.stage_byte + real(plan.block) / real(plan.slabs) * pace.fresh_byte) +
              real(plan.slabs) * (pace.plan + real(passes) * pace.run),
          .write = real(count(scene.volume) * size_of(work.reals.sums)) * search.byte_seconds(work.output),
          .pieces = plan.slabs * runs,
          .parts = plan.slabs,
          .updates_per_run = real(plan.slab * slice) * real(plan.block)};
}

bool offer_backprojections(Search& search, const Workload& work, const Scene& scene, Index slab, const Bands& bands,
                           bool keep) {
  const Index size = size_of(work.reals.arithmetic);
  const Index view_bytes =
      std::max(bands.widest.size() * scene.columns, bands.most_stored * work.input.shape[2]) * size;
  const auto bytes = [&](Place place, const Plan& plan) {
    return search.feed_bytes(place, plan, plan.block, bands.widest) + search.output_bytes(place, plan, slab) +
           scene.views() * plan.held_rows.size() * scene.columns * size;
  };
  bool better = false;
  for (const Index block : part_sizes(scene.views(), 1, 64)) {
    if (block > most_views_in_block) continue;
    Plan plan{.slab = slab,
              .slabs = ceil_div(scene.volume[0], slab),
              .block = block,
              .batch = search.batch(block, view_bytes),
              .rows = bands.most_stored,
              .reached_rows = bands.all,
              .read_once = keep || work.input.in_memory || bands.apart.stored <= bands.all_stored.size(),
              .kept_rows = keep ? bands.all_stored : Range{},
              .scratch = search.scratch(
                  backprojection_scratch({block, bands.widest.size(), scene.columns}, work.reals.arithmetic))};
    better |= search.offer(plan, bytes, effort_of(search, work, scene, plan, bands.apart));
    if (!search.is_one_gpu() || bands.sharing.staged == bands.apart.staged) continue;
    plan.held_rows = bands.all;
    better |= search.offer(plan, bytes, effort_of(search, work, scene, plan, bands.sharing));
  }
  return better;
}

void offer_projections(Search& search, const Workload& work, const Scene& scene, Index slab, bool keep) {
  const Pace pace = search.pace();
  const Index slabs = ceil_div(scene.volume[0], slab), size = size_of(work.reals.arithmetic);
  const Shape shape{slab, scene.volume[1], scene.volume[2]};
  const Range rows{0, shape[1]};
  // Many of the rays that a slab is asked about pass it by, the more so the thinner it is.
  const double voxels = real(count(scene.volume)) * (slabs == 1 ? 1 : 1.25 + real(pace.slice_group) / real(slab));
  const double pass = real(count(scene.volume) * size_of(work.input.dtype)) * search.byte_seconds(work.input);
  const auto bytes = [&](Place place, const Plan& plan) {
    return search.feed_bytes(place, plan, slab, rows) + search.output_bytes(place, plan, plan.block);
  };
  for (const Index block : search.output_sizes(32)) {
    const Index blocks = ceil_div(scene.views(), block), passes = slabs == 1 ? 1 : blocks;
    const bool kept = keep && passes > 1;
    const Effort effort{.read = pass * real(kept ? 1 : passes),
                        .compute = voxels * (real(scene.views()) + real(blocks) * pace.run_views) * pace.update +
                                   real(slabs) * (real(passes) * pace.plan + real(blocks) * pace.run),
                        .write = real(count(work.output.shape) * size) * search.byte_seconds(work.output),
                        .pieces = slabs * passes,
                        .parts = blocks,
                        .updates_per_run = real(count(shape)) * real(block)};
    const Plan plan{.slab = slab,
                    .slabs = slabs,
                    .block = block,
                    .batch = slab,
                    .rows = shape[1],
                    .read_once = kept || work.input.in_memory || passes == 1,
                    .kept_rows = kept ? rows : Range{},
                    .scratch = search.scratch(projection_scratch(shape, work.reals.arithmetic))};
    search.offer(plan, bytes, effort);
  }
}

}  // namespace

Stages Workload::stages_at(Place place) const {
  const bool right_type = input.dtype == reals.arithmetic || (!stages.empty() && stages.front()->takes_any_type());
  if (right_type && (input.dense_rows || input.array != place)) return stages;
  Stages all{conversion_stage({input.shape[1], input.shape[2]})};
  all.insert(all.end(), stages.begin(), stages.end());
  return all;
}

Range rows_beyond(Range rows, Range held) {
  if (held.begin <= rows.begin && rows.begin < held.end) return {std::min(held.end, rows.end - 1), rows.end};
  if (held.begin < rows.end && rows.end <= held.end) return {rows.begin, held.begin};
  return rows;
}

Plan cut_backprojection(const Workload& work, const Scene& scene, const Budget& budget) {
  Search search(work, budget);
  const Index slices = scene.volume[0];
  const std::vector<Index> sizes = work.slab > 0 ? std::vector{std::min(work.slab, slices)} : search.output_sizes(64);
  int setbacks = 0;
  for (const Index slab : sizes) {
    // Less than a group of slices is only worth a try if the best so far leaves too little room for views.
    const bool thin = slab < search.pace().slice_group;
    if (thin && search.found() &&
        (!search.pace().has_thin_kernel || search.best().block >= std::min<Index>(scene.views(), 32)))
      break;
    std::vector<Range> slabs = split({0, slices}, slab);
    // Finding every slab's rows takes time. Where the slab alone is too large, a few tell what the job would need.
    if (search.too_large(slab)) slabs = {slabs.front(), slabs[slabs.size() / 2], slabs.back()};
    const Bands bands = bands_of(work.stages, scene, slabs);
    const bool keep = slab < slices && worth_keeping(work.input, bands.all_stored, budget);
    bool better = offer_backprojections(search, work, scene, slab, bands, keep);
    if (keep && slab == sizes.back() && !search.found())
      better = offer_backprojections(search, work, scene, slab, bands, false);
    setbacks = better || thin || !search.found() ? 0 : setbacks + 1;
    // Nothing is gained by cutting an output that is made where it lies.
    if (setbacks == 2 || (search.found() && search.is_one_gpu() && work.output.array == budget.workers[0].place)) break;
  }
  return search.best();
}

Plan cut_projection(const Workload& work, const Scene& scene, const Budget& budget) {
  Search search(work, budget);
  const bool keep = worth_keeping(work.input, {0, scene.volume[1]}, budget);
  const std::vector<Index> sizes =
      work.slab > 0 ? std::vector{std::min(work.slab, scene.volume[0])} : part_sizes(scene.volume[0], 1, 64);
  for (const Index slab : sizes) offer_projections(search, work, scene, slab, keep);
  if (keep && !search.found()) offer_projections(search, work, scene, sizes.back(), false);
  return search.best();
}

Plan cut_pass(const Workload& work, Range rows, const Budget& budget) {
  Search search(work, budget);
  const Index stored = bands_through(work.stages, rows).front().size();
  const Index columns = work.stages.empty() ? work.input.shape[2] : work.stages.back()->output_shape()[1];
  const Index image_bytes =
      std::max(stored * work.input.shape[2], rows.size() * columns) * size_of(work.reals.arithmetic);
  const auto bytes = [&](Place place, const Plan& plan) {
    return search.feed_bytes(place, plan, plan.block, rows) + search.output_bytes(place, plan, plan.block);
  };
  const std::vector<Index> sizes = part_sizes(work.input.shape[0], work.output.alignment, 4);
  // The CPU's blocks stay in its cache, unless there are chunks of several images to decode side by side.
  const bool cached = budget.workers.front().place.is_host() && work.input.together == 1;
  // Where reading is only a copy, they stay in the cores' own caches, and a thread to read ahead costs more than it
  // saves.
  const bool quick = cached && !work.input.compressed && image_bytes <= core_cache_bytes;
  const Index cached_bytes = quick ? budget.threads * core_cache_bytes : search.pace().batch_bytes;
  const Index block_bytes = cached ? cached_bytes : pass_block_bytes;
  // A block of large images still has one for every reader.
  const Index most = std::max({block_bytes / image_bytes, budget.threads, sizes.back()});
  for (const Index block : sizes) {
    if (block > most) continue;
    const Plan plan{.slabs = 1,
                    .block = block,
                    .batch = search.batch(block, image_bytes),
                    .rows = stored,
                    .read_once = true,
                    .reads_ahead = !quick};
    if (search.offer(plan, bytes, {.compute = 1, .write = 1, .parts = ceil_div(work.input.shape[0], block)})) break;
  }
  return search.best();
}

}  // namespace voxray
