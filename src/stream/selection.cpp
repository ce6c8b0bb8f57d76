#include "stream/selection.hpp"

#include "core/fail.hpp"

namespace voxray {
namespace {

class Selection final : public Source {
 public:
  Selection(std::shared_ptr<const Source> all, std::vector<Index> images)
      : all_(std::move(all)), images_(std::move(images)) {
    for (const Index image : images_)
      require(image >= 0 && image < all_->shape()[0], "there is no image {} among {}", image, all_->shape()[0]);
  }

  Shape shape() const override { return {std::ssize(images_), all_->shape()[1], all_->shape()[2]}; }
  DType dtype() const override { return all_->dtype(); }
  void read(Index image, Range rows, void* to) const override { all_->read(images_[image], rows, to); }
  Index memory() const override { return all_->memory(); }
  std::array<Index, 2> chunk() const override { return all_->chunk(); }
  bool is_compressed() const override { return all_->is_compressed(); }

  void read_images(Index first, Range rows, ArrayView to) const override {
    const Index* images = &images_[first];
    const Index together = chunk()[0];
    // Those that share a chunk are read at once, with any that lie between them. Without chunks, so is a run.
    const auto joins = [&](Index begin, Index next) {
      if (together == 1) return images[next] == images[next - 1] + 1;
      return images[next] > images[next - 1] && images[next] / together == images[begin] / together;
    };
    for (Index begin = 0, end = 1; begin < to.shape[0]; begin = end++) {
      while (end < to.shape[0] && joins(begin, end)) ++end;
      const Index span = images[end - 1] - images[begin] + 1;
      if (span == end - begin) {
        all_->read_images(images[begin], rows, to.part(0, {begin, end}));
        continue;
      }
      const Array run({span, to.shape[1], to.shape[2]}, to.dtype);
      all_->read_images(images[begin], rows, run);
      for (Index i = begin; i < end; ++i)
        copy_array(to.part(0, {i, i + 1}), run.part(0, {images[i] - images[begin], images[i] - images[begin] + 1}));
    }
  }

 private:
  std::shared_ptr<const Source> all_;
  std::vector<Index> images_;
};

}  // namespace

std::shared_ptr<Source> select_images(std::shared_ptr<const Source> source, std::vector<Index> images) {
  return std::make_shared<Selection>(std::move(source), std::move(images));
}

}  // namespace voxray
