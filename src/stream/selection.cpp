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

  void read_images(Index first, Range rows, ArrayView to) const override {
    for (Index begin = 0, end = 1; begin < to.shape[0]; begin = end++) {
      while (end < to.shape[0] && images_[first + end] == images_[first + end - 1] + 1) ++end;
      all_->read_images(images_[first + begin], rows, to.part(0, {begin, end}));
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
