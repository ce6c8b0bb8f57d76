#include "stream/link.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/ranges.hpp"
#include "core/spin.hpp"

namespace voxray {
namespace {

/// Below this, a copy costs more to start than to make.
constexpr Index least_piece = 512 << 10;

/// How to cut an array, so that every thread has a piece and none is over `most_bytes` unless it cannot be split.
struct Cut {
  Index threads, most_bytes;
  bool within_images;
  std::function<void()> meanwhile;  ///< What the calling thread does first, if it gets to work at all.
};

/// Calls `body(images, rows)` for each piece.
void for_each_piece(ConstArrayView array, const Cut& cut, Watch& watch, const std::function<void(Range, Range)>& body) {
  const auto [images, rows, columns] = array.shape;
  const Index row_bytes = columns * size_of(array.dtype);
  const Index shares = std::max<Index>(1, cut.threads - (cut.meanwhile ? 1 : 0));
  const Index bytes = std::min(
      std::max(ceil_div(images, shares) * rows * row_bytes / ceil_div(shares, images), least_piece), cut.most_bytes);
  const auto groups = equal_parts(images, std::max<Index>(1, bytes / (rows * row_bytes)));
  const auto bands = equal_parts(rows, cut.within_images ? std::max<Index>(1, bytes / row_bytes) : rows);
  const Index pieces = std::ssize(groups) * std::ssize(bands);
  std::atomic<Index> next = 0;
  const Index threads = std::min(cut.threads, pieces + (cut.meanwhile && pieces > 1 ? 1 : 0));
  parallel_for_workers(threads, [&](Index /*task*/, int worker) {
    if (worker == 0 && threads > 1 && cut.meanwhile) watch.guard(cut.meanwhile);
    for (Index piece = next++; piece < pieces; piece = next++) {
      watch.check();
      watch.guard([&] { body(groups[piece / bands.size()], bands[piece % bands.size()]); });
    }
  });
}

}  // namespace

std::shared_ptr<Event> Link::load(const Source& source, Index first, Range rows, ArrayView to,
                                  const std::function<void()>& meanwhile) {
  load_pieces(source, first, rows, to, plan_.readers, meanwhile);
  return up_.queue ? up_.queue->record() : nullptr;
}

void Link::load_pieces(const Source& source, Index first, Range rows, ArrayView to, Index threads,
                       const std::function<void()>& meanwhile) {
  const bool direct = device_.place().is_host();
  // Part of an image in a file may cost as much to read as the whole.
  const Cut cut{threads, direct ? to.bytes() : plan_.slot, stack_of(source).in_memory, meanwhile};
  for_each_piece(to, cut, watch_, [&](Range images, Range band) {
    const auto read = [&](ArrayView piece) {
      const Range wanted{rows.begin + band.begin, rows.begin + band.end};
      // Small images are read several at a time, unless they share chunks, of which a cache must see each read.
      const Index at_once = source.chunk()[0] > 1 ? 1 : ceil_div(least_piece * images.size(), piece.bytes());
      for (const Range some : split({0, images.size()}, at_once)) {
        watch_.check();
        const Index start = first + images.begin + some.begin;
        const ArrayView part = piece.part(0, some);
        some.size() == 1 ? source.read(start, wanted, part.data) : source.read_images(start, wanted, part);
      }
    };
    const ArrayView piece = to.part(0, images).part(1, band);
    if (direct) return read(piece);
    if (piece.bytes() <= plan_.slot) return send(piece, read);
    const Array image(piece.shape, piece.dtype);
    read(image);
    load_pieces(*array_source(image), 0, {0, band.size()}, piece, 1);
  });
}

void Link::store(ConstArrayView from, Sink& sink, Index first, Index threads) {
  if (const auto array = sink.array())
    return store_in_array(from, array->part(0, {first, first + from.shape[0]}), threads);
  const bool direct = device_.place().is_host();
  const Cut cut{std::min(threads, plan_.writers), direct ? least_piece : plan_.slot, false};
  for_each_piece(from, cut, watch_, [&](Range images, Range /*rows*/) {
    const auto write = [&](ConstArrayView piece) { sink.write(first + images.begin, piece); };
    const ConstArrayView piece = from.part(0, images);
    if (direct) return write(piece);
    if (piece.bytes() <= plan_.slot) return fetch(piece, write);
    const Array gathered(piece.shape, piece.dtype);
    store_in_array(piece, gathered, threads);
    write(gathered);
  });
}

void Link::store_in_array(ConstArrayView from, ArrayView to, Index threads) {
  for_each_piece(from, {threads, plan_.slot, true}, watch_, [&](Range images, Range rows) {
    fetch(from.part(0, images).part(1, rows),
          [&](ArrayView pinned) { copy_array(to.part(0, images).part(1, rows), pinned); });
  });
}

void Link::send(ArrayView to, const std::function<void(ArrayView)>& use) {
  Slot slot = take_slot();
  const ArrayView pinned{slot.memory, to.dtype, to.shape};
  use(pinned);
  slot.busy_until = copy(up_, to, pinned);
  give_back(std::move(slot));
}

void Link::fetch(ConstArrayView from, const std::function<void(ArrayView)>& use) {
  const Slot slot = take_slot();
  const ArrayView pinned{slot.memory, from.dtype, from.shape};
  copy(down_, pinned, from)->wait();
  use(pinned);
  give_back({slot.memory});
}

std::shared_ptr<Event> Link::copy(Direction& direction, ArrayView to, ConstArrayView from) {
  const auto lock = lock_soon(direction.mutex);
  if (!direction.queue) direction.queue = device_.queue();
  direction.queue->copy(to, from);
  return direction.queue->record();
}

/// The ring grows to its planned size before a thread waits for an upload, so that the host can run ahead of the bus.
/// A thread holds one slot at most, and the plan has more than there are threads.
Link::Slot Link::take_slot() {
  auto lock = lock_soon(ring_mutex_);
  if (ring_.empty() || (ring_.front().busy_until && std::ssize(pinned_) * slots_per_block < plan_.slots)) {
    auto* block = static_cast<std::byte*>(pinned_.emplace_back(device_.staging(slots_per_block * plan_.slot)).get());
    for (Index i = 0; i < slots_per_block; ++i) ring_.push_front({block + i * plan_.slot});
  }
  Slot slot = std::move(ring_.front());
  ring_.pop_front();
  lock.unlock();
  if (slot.busy_until) slot.busy_until->wait();
  return slot;
}

void Link::give_back(Slot slot) {
  const auto lock = lock_soon(ring_mutex_);
  ring_.insert(slot.busy_until ? ring_.end() : ring_.begin(), std::move(slot));
}

void finish_quietly(Queue* queue) noexcept {
  try {
    if (queue) queue->finish();
  } catch (...) {
    return;  // A device that has failed does nothing more.
  }
}

}  // namespace voxray
