#include "io/images/unpacked.hpp"

#include <atomic>
#include <mutex>

#include "core/parallel.hpp"
#include "core/ranges.hpp"
#include "io/images/formats.hpp"

namespace voxray {
namespace {

/// The file holds one piece after another. A piece is a row of chunks, as [image][row][column].
class Unpacked final : public StoredImages {
 public:
  Unpacked(const Path& folder, std::shared_ptr<const Source> source)
      : StoredImages(source->shape(), source->dtype()),
        source_(std::move(source)),
        groups_(split({0, shape_[0]}, chunk()[0])),
        bands_(split({0, shape_[1]}, chunk()[1])),
        states_(groups_.size() * bands_.size()),
        file_(folder, O_TMPFILE | O_RDWR) {}

  bool has_room() const {
    // Half of the disk is left to the output, which may go there too.
    return !file_.is_in_memory() &&
           std::filesystem::space(file_.path()).available / 2 > count(shape_) * size_of(dtype_);
  }

  std::array<Index, 2> chunk() const override { return source_->chunk(); }
  void read_images(Index first, Range rows, ArrayView to) const override { source_->read_images(first, rows, to); }

  void read(Index image, Range rows, void* to) const override {
    const Index group = image / groups_[0].size();
    const std::vector<Range> parts = cut_at_multiples(rows, bands_[0].size());
    // Threads that read neighbouring images share the unpacking, by passing over what another has in hand.
    std::vector<Index> packed;
    for (const Range part : parts)
      if (const Index band = part.begin / bands_[0].size(); !state_of(group, band).done) packed.push_back(band);
    parallel_for(std::ssize(packed), [&](Index i) { unpack(group, packed[i], std::try_to_lock); });
    for (const Range part : parts) {
      const Index band = part.begin / bands_[0].size();
      unpack(group, band);
      const Index row = (image - groups_[group].begin) * bands_[band].size() + part.begin - bands_[band].begin;
      file_.read(start_of(group, band) + row * row_bytes(), part.size() * row_bytes(),
                 static_cast<std::byte*>(to) + (part.begin - rows.begin) * row_bytes());
    }
  }

 private:
  struct State {
    std::mutex mutex;
    std::atomic<bool> done = false;
  };

  State& state_of(Index group, Index band) const { return states_[group * bands_.size() + band]; }

  Index start_of(Index group, Index band) const {
    return (groups_[group].begin * shape_[1] + groups_[group].size() * bands_[band].begin) * row_bytes();
  }

  void unpack(Index group, Index band, auto... manner) const {
    State& state = state_of(group, band);
    if (state.done) return;
    const std::unique_lock lock(state.mutex, manner...);
    if (!lock || state.done) return;
    const Array pixels({groups_[group].size(), bands_[band].size(), shape_[2]}, dtype_);
    source_->read_images(groups_[group].begin, bands_[band], pixels);
    file_.write(start_of(group, band), pixels.bytes(), pixels.data);
    state.done = true;
  }

  std::shared_ptr<const Source> source_;
  std::vector<Range> groups_, bands_;
  mutable std::vector<State> states_;
  File file_;
};

}  // namespace

std::shared_ptr<const Source> unpacked_in(const Path& folder, std::shared_ptr<const Source> source) try {
  const auto unpacked = std::make_shared<Unpacked>(folder, std::move(source));
  return unpacked->has_room() ? unpacked : nullptr;
} catch (const Error&) {
  return nullptr;
}

}  // namespace voxray
