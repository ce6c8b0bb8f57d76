// NumPy's .npy, versions 1 to 3: a signature, a length, and a Python dictionary before the elements.
#include <charconv>
#include <limits>

#include "core/fail.hpp"
#include "io/images/chunked.hpp"

namespace voxray {
namespace {

/// An array in Fortran order is its transpose in C order: [column][row][image].
class Transposed final : public ChunkedImages {
 public:
  Transposed(std::shared_ptr<Source> stored, const Shape& shape)
      : ChunkedImages(shape, stored->dtype(), shape[0], std::max<Index>(1, (1 << 14) / shape[0])),
        stored_(std::move(stored)) {}

 private:
  void fetch(Range images, Range rows, ArrayView to) const override {
    const Array plane({1, rows.size(), shape_[0]}, dtype_);
    ConstArrayView wanted = plane.part(2, images);
    wanted.shape = {1, images.size(), rows.size()};
    wanted.strides = {0, 1, shape_[0]};
    for (Index column = 0; column < shape_[2]; ++column) {
      stored_->read(column, rows, plane.data);
      copy_elements({to.part(2, {column, column + 1}).data, dtype_, wanted.shape, {0, to.strides[0], to.strides[1]}},
                    wanted);
    }
  }

  std::shared_ptr<Source> stored_;
};

/// What follows `key` and its colon in the dictionary, without spaces or an opening quote or bracket.
std::string_view value_of(std::string_view header, std::string_view key, const Path& file) {
  const auto start = header.find_first_not_of(": '\"(", header.find(':', header.find(key)));
  if (start == std::string_view::npos) fail("{} is damaged: its header has no '{}'", file.string(), key);
  return header.substr(start);
}

std::vector<Index> extent_of(std::string_view tuple) {
  std::vector<Index> extent;
  for (Index n = 0; !tuple.empty();) {
    const auto [end, error] = std::from_chars(tuple.begin(), tuple.end(), n);
    if (error == std::errc::invalid_argument) break;
    extent.push_back(error == std::errc{} ? n : std::numeric_limits<Index>::max());
    tuple.remove_prefix(std::min(tuple.find_first_not_of("L, ", end - tuple.begin()), tuple.size()));
  }
  return extent;
}

}  // namespace

std::shared_ptr<Source> open_npy(const File& file) {
  const Path& path = file.path();
  std::uint8_t version = 0;
  std::uint32_t length = 0;
  file.read(6, 1, &version);
  const Index start = version == 1 ? 10 : 12;
  file.read(8, start - 8, &length);
  if (length > 0xFFFF) fail("{} is damaged: it claims a header of {} bytes", path.string(), length);
  std::string header(length, '\0');
  file.read(start, length, header.data());

  std::string_view type = value_of(header, "descr", path);
  type = type.substr(0, type.find_first_of("'\""));
  std::optional<Encoding> encoding;
  if (type.size() == 3) encoding = encoding_of(type[1] == 'b' ? 'u' : type[1], type[2] - '0', type[0] == '>');
  if (!encoding) fail("{} holds neither integers nor real numbers; save it as uint16 or float32", path.string());

  const Shape shape = stack_shape(extent_of(value_of(header, "shape", path)), path);
  if (!value_of(header, "fortran_order", path).starts_with("True"))
    return open_block(file, start + length, shape, *encoding);
  return std::make_shared<Transposed>(open_block(file, start + length, {shape[2], shape[1], shape[0]}, *encoding),
                                      shape);
}

}  // namespace voxray
