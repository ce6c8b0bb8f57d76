// Uncompressed images in one block, which is where most formats keep theirs.
#include "core/fail.hpp"
#include "io/images/formats.hpp"

namespace voxray {
namespace {

class Block final : public StoredImages {
 public:
  Block(Path path, Index offset, const Shape& shape, Encoding encoding)
      : StoredImages(shape, encoding.dtype), path_(std::move(path)), offset_(offset), encoding_(encoding) {}

  void read(Index image, Range rows, void* to) const override {
    read_images(image, rows, {to, dtype_, {1, rows.size(), shape_[2]}});
  }

  // The file is opened for each read because a scan may have more files than a process may hold open.
  void read_images(Index first, Range rows, ArrayView to) const override {
    const File file(path_);
    const Index together = rows.size() == shape_[1] && to.is_contiguous() ? to.shape[0] : 1;
    for (Index i = 0; i < to.shape[0]; i += together) {
      const ArrayView run = to.part(0, {i, i + together});
      file.read(offset_ + ((first + i) * shape_[1] + rows.begin) * row_bytes(), run.bytes(), run.data);
      encoding_.decode(run.data, count(run.shape));
    }
  }

 private:
  Path path_;
  Index offset_;
  Encoding encoding_;
};

}  // namespace

std::shared_ptr<Source> open_block(const File& file, Index offset, const Shape& shape, Encoding encoding) {
  check_shape(shape, file.path());
  if (offset < 0) fail("{} is damaged: it claims that its pixels start at byte {}", file.path().string(), offset);
  file.expect_size(offset);
  file.expect_size(offset + count(shape) * size_of(encoding.dtype));
  return std::make_shared<Block>(file.path(), offset, shape, encoding);
}

std::shared_ptr<Source> open_raw(const File& file, const RawLayout& layout) {
  check_shape({1, layout.rows, layout.columns}, file.path());
  require(layout.header >= 0, "a raw file's header size cannot be negative, got {}", layout.header);
  const Index image_bytes = layout.rows * layout.columns * size_of(layout.dtype), bytes = file.size() - layout.header;
  if (bytes < image_bytes || bytes % image_bytes != 0)
    fail(
        "{} has {} bytes, which is not a header of {} and whole images of {} x {} {} ({} bytes each); "
        "check the raw size, type and header, and that the file is not cut short",
        file.path().string(), file.size(), layout.header, layout.rows, layout.columns, name_of(layout.dtype),
        image_bytes);
  return open_block(file, layout.header, {bytes / image_bytes, layout.rows, layout.columns},
                    {layout.dtype, layout.big_endian});
}

}  // namespace voxray
