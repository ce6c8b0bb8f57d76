// ITK's MetaImage: lines of "Key = value", the last of which says where the voxels are.
#include <algorithm>
#include <iterator>
#include <map>
#include <sstream>

#include "core/fail.hpp"
#include "core/words.hpp"
#include "io/volumes/store.hpp"

namespace voxray {
namespace {

const std::map<DType, std::string_view> element_types{{DType::uint8, "MET_UCHAR"},   {DType::int8, "MET_CHAR"},
                                                      {DType::uint16, "MET_USHORT"}, {DType::int16, "MET_SHORT"},
                                                      {DType::uint32, "MET_UINT"},   {DType::int32, "MET_INT"},
                                                      {DType::float32, "MET_FLOAT"}, {DType::float64, "MET_DOUBLE"}};

std::string words(Vec3 v) { return fmt::format("{} {} {}", v.x, v.y, v.z); }

std::string header_of(const Label& label, const std::string& data_file) {
  const auto [nz, ny, nx] = label.shape();
  const Axes axes = label.axes();
  std::string text = fmt::format(
      "ObjectType = Image\nNDims = 3\nBinaryData = True\nBinaryDataByteOrderMSB = False\nCompressedData = False\n"
      "TransformMatrix = {} {} {}\nOffset = {}\nElementSpacing = {}\nDimSize = {} {} {}\nVoxrayRecord = {}\n",
      words(axes.x), words(axes.y), words(axes.z), words(label.origin()),
      words({label.voxel()[2], label.voxel()[1], label.voxel()[0]}), nx, ny, nz, label.mark());
  if (label.mapping)
    text += fmt::format("ElementToIntensityFunctionSlope = {}\nElementToIntensityFunctionOffset = {}\n",
                        label.mapping->scale, label.mapping->offset);
  return text + fmt::format("ElementType = {}\nElementDataFile = {}\n", element_types.at(label.dtype), data_file);
}

class Header {
 public:
  explicit Header(const File& file) : path_(file.path()) {
    std::istringstream lines(file.head(1 << 16));
    for (std::string line; !values_.contains("ElementDataFile") && std::getline(lines, line);
         size_ += std::ssize(line) + 1)
      if (const auto equals = line.find('='); equals != std::string::npos)
        values_[std::string(trimmed(line.substr(0, equals)))] = trimmed(line.substr(equals + 1));
  }

  Index size() const { return size_; }
  bool has(const std::string& key) const { return values_.contains(key); }
  bool is_true(const std::string& key) const { return has(key) && text(key).find_first_of("Tt1") == 0; }

  const std::string& text(const std::string& key) const {
    if (!has(key)) fail("{} is not a whole MetaImage header: it has no {}", path_.string(), key);
    return values_.at(key);
  }

  /// In array order, the slowest axis first.
  template <class T>
  std::vector<T> numbers(const std::string& key) const {
    std::istringstream words(text(key));
    words.imbue(std::locale::classic());
    std::vector<T> numbers{std::istream_iterator<T>(words), {}};
    if (numbers.empty() || !words.eof()) fail("{} of {} must be numbers, got '{}'", key, path_.string(), text(key));
    std::ranges::reverse(numbers);
    return numbers;
  }

 private:
  Path path_;
  std::map<std::string, std::string> values_;
  Index size_ = 0;
};

}  // namespace

// NAME.raw would be taken for an output of its own. Where readers would see a list or a pattern in the data file's
// name, the voxels follow the header instead.
Path metaimage_companion(const Path& output) {
  const std::string name = output.filename().string();
  const bool plain =
      name.find_first_of("%\r\n") == std::string::npos && name.find_first_of(" \t=:") != 0 && !name.starts_with("LIST");
  return extension_of(output) == ".mhd" && plain ? Path(output) += ".raw" : Path();
}

std::shared_ptr<Store> metaimage_store(const StorePaths& paths, const Label& label) {
  const Path data_file = metaimage_companion(paths.name);
  if (data_file.empty()) return std::make_shared<BlockStore>(paths.main, label, header_of(label, "LOCAL"));
  auto store = std::make_shared<BlockStore>(paths.companion, label, "");
  store->add_header_file(paths.main, header_of(label, data_file.string()));
  return store;
}

StoredVolume open_metaimage(const Path& path) {
  const Header header{File(path)};
  const auto type =
      std::ranges::find_if(element_types, [&](auto& each) { return each.second == header.text("ElementType"); });
  if (type == element_types.end() || header.is_true("CompressedData") ||
      (header.has("BinaryData") && !header.is_true("BinaryData")) ||
      (header.has("ElementNumberOfChannels") && header.text("ElementNumberOfChannels") != "1"))
    fail("{} must hold one uncompressed binary number per voxel, such as MET_FLOAT; save it so", path.string());
  const Shape shape = stack_shape(header.numbers<Index>("DimSize"), path);

  const bool local = header.text("ElementDataFile") == "LOCAL";
  const File data(local ? path : path.parent_path() / header.text("ElementDataFile"));
  Index offset = local ? header.size() : header.has("HeaderSize") ? header.numbers<Index>("HeaderSize")[0] : 0;
  if (offset == -1) offset = std::max<Index>(data.size() - count(shape) * size_of(type->first), 0);
  const bool big_endian = header.is_true("BinaryDataByteOrderMSB") || header.is_true("ElementByteOrderMSB");
  StoredVolume volume{open_block(data, offset, shape, {type->first, big_endian})};

  if (header.has("ElementSpacing")) {
    const auto spacing = header.numbers<double>("ElementSpacing");
    volume.voxel.emplace().fill(spacing.back());
    std::copy_n(spacing.rbegin(), std::min<std::size_t>(spacing.size(), 3), volume.voxel->rbegin());
  }
  return volume;
}

}  // namespace voxray
