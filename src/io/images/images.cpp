#include "io/images/images.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/parallel.hpp"
#include "core/ranges.hpp"
#include "io/images/chunked.hpp"
#include "io/images/hdf5.hpp"

namespace voxray {
namespace {

using Sources = std::vector<std::shared_ptr<Source>>;

class Joined final : public StoredImages {
 public:
  explicit Joined(Sources parts) : StoredImages(parts[0]->shape(), parts[0]->dtype()), parts_(std::move(parts)) {
    shape_[0] = 0;
    for (const auto& part : parts_) starts_.push_back(std::exchange(shape_[0], shape_[0] + part->shape()[0]));
  }

  void read(Index image, Range rows, void* to) const override {
    read_images(image, rows, {to, dtype_, {1, rows.size(), shape_[2]}});
  }

  std::array<Index, 2> chunk() const override { return parts_[0]->chunk(); }
  bool is_compressed() const override { return parts_[0]->is_compressed(); }

  void read_images(Index first, Range rows, ArrayView to) const override {
    Index part = std::ranges::upper_bound(starts_, first) - starts_.begin() - 1;
    for (Index begin = 0; begin < to.shape[0]; ++part) {
      const Index end = std::min(starts_[part] + parts_[part]->shape()[0] - first, to.shape[0]);
      parts_[part]->read_images(first + begin - starts_[part], rows, to.part(0, {begin, end}));
      begin = end;
    }
  }

 private:
  Sources parts_;
  std::vector<Index> starts_;
};

class SinogramViews final : public ChunkedImages {
 public:
  SinogramViews(std::shared_ptr<const Source> sinograms, const Shape& stored)
      : ChunkedImages({stored[1], stored[0], stored[2]}, sinograms->dtype(), sinograms->chunk()[1],
                      sinograms->chunk()[0]),
        sinograms_(std::move(sinograms)) {}

  bool is_compressed() const override { return sinograms_->is_compressed(); }

 private:
  void fetch(Range views, Range rows, ArrayView to) const override {
    if (rows.size() == 1) return sinograms_->read(rows.begin, views, to.data);
    const Array stored({rows.size(), views.size(), shape_[2]}, dtype_);
    sinograms_->read_images(rows.begin, views, stored);
    copy_elements(to, {stored.data, dtype_, to.shape, {stored.strides[1], stored.strides[0], 1}});
  }

  std::shared_ptr<const Source> sinograms_;
};

std::shared_ptr<Source> open_hdf5(const Path& path, const std::string& dataset) {
  const Hdf5File file(path);
  if (!dataset.empty()) return file.images(dataset);
  std::vector<std::string> stacks = file.datasets();
  std::erase_if(stacks, [&](const std::string& name) { return file.extent(name).size() < 2; });
  if (stacks.size() != 1)
    fail("{} has {} datasets of images{}; name the one to read with --dataset", path.string(), stacks.size(),
         stacks.empty() ? "" : ", such as " + stacks[0] + " and " + stacks[1]);
  return file.images(stacks[0]);
}

/// Goes by the file's signature, because endings are often wrong.
std::shared_ptr<Source> open_file(const Path& path, const ImageOptions& options) {
  const File file(path);
  if (options.raw) return open_raw(file, *options.raw);
  const std::string head = file.head(8);
  if (head.empty()) fail("{} is empty", path.string());
  if (head.starts_with("II") || head.starts_with("MM")) return open_tiff(file);
  if (head.starts_with("\x89PNG")) return open_png(file);
  if (head.starts_with("\x93NUMPY")) return open_npy(file);
  if (is_hdf5(path)) return open_hdf5(path, options.dataset);
  fail("{} is not a TIFF, PNG, NumPy or HDF5 file; if it is raw, give --raw-shape and --raw-dtype", path.string());
}

void check_alike(const Sources& parts, const Paths& files) {
  const auto kind = [&](std::size_t i) {
    const Shape shape = parts[i]->shape();
    return fmt::format("{} x {} pixels of {}", shape[1], shape[2], name_of(parts[i]->dtype()));
  };
  const auto alike = [&](std::size_t i, std::size_t j) {
    const Shape a = parts[i]->shape(), b = parts[j]->shape();
    return a[1] == b[1] && a[2] == b[2] && parts[i]->dtype() == parts[j]->dtype();
  };
  const std::size_t usual = parts.size() > 2 && alike(1, 2) ? 1 : 0;
  const auto singles = std::ranges::count_if(parts, [](auto& part) { return part->shape()[0] == 1; });
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (!alike(i, usual))
      fail("{} has {}, but {} has {}; all images must be alike", files[i].string(), kind(i), files[usual].string(),
           kind(usual));
    if (parts[i]->shape()[0] > 1 && 2 * singles > std::ssize(parts))
      fail("{} holds {} images, but most of the files hold one; leave it out, or name it alone", files[i].string(),
           parts[i]->shape()[0]);
  }
}

}  // namespace

std::shared_ptr<Source> open_stack(const Paths& files, const ImageOptions& options) {
  require(!files.empty(), "there are no image files to read");
  Sources parts(files.size());
  parallel_for(std::ssize(files), [&](Index i) { parts[i] = open_file(files[i], options); });
  if (parts.size() == 1) return parts[0];
  check_alike(parts, files);
  auto stack = std::make_shared<Joined>(std::move(parts));
  check_shape(stack->shape(), files[0].parent_path());
  return stack;
}

std::shared_ptr<Source> open_images(const Paths& files, const ImageOptions& options) {
  // Lists come from globs, which have left such files out.
  if (files.size() == 1 && is_own_output(files[0]))
    fail("{} is a result that voxray wrote, not projections; name the scan that it came from", files[0].string());
  return open_stack(files, options);
}

std::shared_ptr<Source> views_of_sinograms(std::shared_ptr<const Source> sinograms) {
  const Shape stored = sinograms->shape();
  return std::make_shared<SinogramViews>(std::move(sinograms), stored);
}

Array read_stack(const Source& source) {
  Array stack(source.shape(), source.dtype());
  const std::vector<Range> groups = cut_at_multiples({0, stack.shape[0]}, source.chunk()[0]);
  parallel_for(std::ssize(groups),
               [&](Index i) { source.read_images(groups[i].begin, {0, stack.shape[1]}, stack.part(0, groups[i])); });
  return stack;
}

}  // namespace voxray
