// HDF5 datasets as images. The library works on one thread at a time, so it is asked for as little as possible:
// contiguous data is read from the file directly, and the common filters are undone outside the lock.
#include <zstd.h>

#include <algorithm>
#include <set>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "io/images/chunked.hpp"
#include "io/images/hdf5.hpp"
#include "io/images/hdf5_library.hpp"

namespace voxray {
namespace {

constexpr H5Z_filter_t zstd_filter = 32015;

/// A point or a size, with the dataset's own rank.
std::vector<hsize_t> with_rank(const Shape& shape, int rank, hsize_t leading) {
  std::vector<hsize_t> result(rank, leading);
  std::copy_n(shape.rbegin(), std::min(rank, 3), result.rbegin());
  return result;
}

Array bytes_array(Index bytes) { return Array({1, 1, bytes}, DType::uint8); }

/// The chunk as it was before `filter`; empty if it is damaged.
Array undo(H5Z_filter_t filter, const Array& stored, Index bytes, Index element_size) {
  Array plain = bytes_array(bytes);
  std::size_t size = bytes;
  if (filter == H5Z_FILTER_DEFLATE) {
    size = inflate(stored.data, stored.bytes(), plain.data, bytes);
  } else if (filter == zstd_filter) {
    size = ZSTD_decompress(plain.data, bytes, stored.data, stored.bytes());
  } else {  // Shuffling puts every element's first byte first, and so on.
    if (stored.bytes() != bytes) return {};
    const Shape shape{1, element_size, bytes / element_size};
    copy_elements({plain.data, DType::uint8, shape, {0, 1, element_size}}, {stored.data, DType::uint8, shape});
  }
  return size == bytes ? plain : Array();
}

struct Dataset {
  Hdf5Handle id;
  std::string name;  ///< With its file's, for messages.
  int rank;
  Shape shape, chunk;
  Encoding encoding;
  bool plain_type = false;  ///< `encoding` describes the stored bytes.
  bool filtered = false;
  std::vector<H5Z_filter_t> filters;  ///< If not empty, all of them are undone here.
};

class Hdf5Images final : public ChunkedImages {
 public:
  explicit Hdf5Images(Dataset dataset)
      : ChunkedImages(dataset.shape, dataset.encoding.dtype, dataset.chunk[0], dataset.chunk[1]),
        dataset_(std::move(dataset)) {}

  bool is_compressed() const override { return dataset_.filtered; }

 private:
  void fetch(Range images, Range rows, ArrayView to) const override {
    if (dataset_.filters.empty())
      read_through_library({images.begin, rows.begin, 0}, to);
    else
      read_chunks(images, rows, to);
    if (dataset_.plain_type) dataset_.encoding.decode(to.data, count(to.shape));
  }

  void check(herr_t status) const {
    if (status < 0) fail("cannot read {}: {}", dataset_.name, hdf5_problem());
  }

  void read_through_library(const Shape& corner, ArrayView to) const {
    const auto start = with_rank(corner, dataset_.rank, 0), size = with_rank(to.shape, dataset_.rank, 1);
    const Hdf5Lock lock;
    const Hdf5Handle stored(H5Dget_type(*dataset_.id)), in_file(H5Dget_space(*dataset_.id));
    const Hdf5Handle in_memory(H5Screate_simple(dataset_.rank, size.data(), nullptr));
    check(H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, start.data(), nullptr, size.data(), nullptr));
    check(H5Dread(*dataset_.id, dataset_.plain_type ? *stored : H5T_NATIVE_FLOAT, *in_memory, *in_file, H5P_DEFAULT,
                  to.data));
  }

  void read_chunks(Range images, Range rows, ArrayView to) const {
    const Shape& chunk = dataset_.chunk;
    const Index image = images.begin % chunk[0], row = rows.begin % chunk[1];
    for (Index left = 0; left < shape_[2]; left += chunk[2]) {
      const Array plain = read_chunk({images.begin - image, rows.begin - row, left});
      const ConstArrayView whole{plain.data, dtype_, chunk};
      copy_elements(to.part(2, {left, std::min(left + chunk[2], shape_[2])}),
                    whole.part(0, {image, chunk[0]}).part(1, {row, chunk[1]}));
    }
  }

  Array read_chunk(const Shape& corner) const {
    const auto start = with_rank(corner, dataset_.rank, 0);
    const Index bytes = count(dataset_.chunk) * size_of(dtype_);
    std::uint32_t skipped = 0;
    Array chunk;
    {
      const Hdf5Lock lock;
      hsize_t stored = 0;
      check(H5Dget_chunk_storage_size(*dataset_.id, start.data(), &stored));
      check_packing(bytes, stored, dataset_.name);
      chunk = bytes_array(stored);
      check(H5Dread_chunk(*dataset_.id, H5P_DEFAULT, start.data(), &skipped, chunk.data));
    }
    for (Index n = std::ssize(dataset_.filters) - 1; n >= 0 && chunk.data; --n)
      if ((skipped >> n & 1U) == 0) chunk = undo(dataset_.filters[n], chunk, bytes, size_of(dtype_));
    if (chunk.bytes() != bytes)
      fail("{} is damaged: a chunk of image {} does not decompress", dataset_.name, corner[0]);
    return chunk;
  }

  Dataset dataset_;
};

/// Types with padding bits, and booleans, are left to the library, which makes floats of them.
void find_encoding(Dataset& dataset) {
  const Hdf5Handle type(H5Dget_type(*dataset.id));
  const H5T_class_t kind = H5Tget_class(*type);
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM)
    fail("{} holds neither integers nor real numbers", dataset.name);
  const Index size = H5Tget_size(*type);
  const char letter = kind == H5T_FLOAT ? 'f' : H5Tget_sign(*type) == H5T_SGN_2 ? 'i' : 'u';
  const auto encoding = encoding_of(letter, size, H5Tget_order(*type) == H5T_ORDER_BE);
  dataset.plain_type = encoding && H5Tget_precision(*type) == 8 * size;
  if (dataset.plain_type) dataset.encoding = *encoding;
}

void find_filters(Dataset& dataset, hid_t properties) {
  std::vector<H5Z_filter_t> filters;
  std::vector<std::string> names;
  for (int n = 0; n < H5Pget_nfilters(properties); ++n) {
    std::array<char, 256> name{};
    filters.push_back(H5Pget_filter2(properties, n, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr));
    names.emplace_back(name.data());
  }
  dataset.filtered = !filters.empty();
  const auto known = [](H5Z_filter_t id) {
    return id == H5Z_FILTER_DEFLATE || id == H5Z_FILTER_SHUFFLE || id == zstd_filter;
  };
  unsigned options = 0;
  H5Pget_chunk_opts(properties, &options);
  if (dataset.plain_type && options == 0 && std::ranges::all_of(filters, known)) {
    dataset.filters = filters;
    return;
  }
  for (std::size_t n = 0; n < filters.size(); ++n)
    if (H5Zfilter_avail(filters[n]) <= 0)
      fail(
          "{} needs the HDF5 filter plugin {} ({}), which is not installed; set HDF5_PLUGIN_PATH to a folder that "
          "has it, such as hdf5plugin.PLUGIN_PATH in Python",
          dataset.name, filters[n], names[n]);
}

/// The library gives zeros for chunks that were never written, as after a scan that was broken off.
void find_chunks(Dataset& dataset, hid_t properties) {
  std::vector<hsize_t> chunk(dataset.rank);
  H5Pget_chunk(properties, dataset.rank, chunk.data());
  dataset.chunk = stack_shape({chunk.begin(), chunk.end()}, dataset.name);
  hsize_t written = 0, needed = 1;
  for (int axis = 0; axis < 3; ++axis) needed *= ceil_div(dataset.shape[axis], dataset.chunk[axis]);
  H5Dget_num_chunks(*dataset.id, *Hdf5Handle(H5Dget_space(*dataset.id)), &written);
  if (written < needed) fail("{} is incomplete: only {} of its {} chunks were written", dataset.name, written, needed);
}

Path holder_of(const Hdf5Handle& dataset) {
  return hdf5_string([&](char* to, std::size_t size) { return H5Fget_name(*dataset, to, size); });
}

struct VirtualPart {
  Path named, found;  ///< The second is empty if there is no such file.
  std::string dataset;
};

/// None unless the dataset is virtual.
std::vector<VirtualPart> virtual_parts(const Hdf5Handle& dataset) {
  const Hdf5Handle properties(H5Dget_create_plist(*dataset));
  const Path file = holder_of(dataset);
  std::size_t count = 0;
  H5Pget_virtual_count(*properties, &count);
  std::vector<VirtualPart> parts;
  for (std::size_t n = 0; n < count; ++n) {
    const auto text = [&](auto get) {
      return hdf5_string([&](char* to, std::size_t size) { return get(*properties, n, to, size); });
    };
    const Path name = text(H5Pget_virtual_filename);
    const std::string inside = text(H5Pget_virtual_dsetname);
    if ((name.string() + inside).find('%') != std::string::npos) continue;  // a pattern, which ends where its files do
    const Paths places{name == "." ? file : file.parent_path() / name, file.parent_path() / name.filename(), name};
    const auto found = std::ranges::find_if(places, is_hdf5);
    parts.push_back({name, found == places.end() ? Path() : *found, inside});
  }
  return parts;
}

/// The library gives zeros for the missing parts of a virtual dataset too.
void check_virtual_parts(const Dataset& dataset) {
  for (const VirtualPart& part : virtual_parts(dataset.id))
    if (part.found.empty() || !Hdf5File(part.found).is_dataset(part.dataset))
      fail("{} takes its images from {}:{}, which is missing; copy that file too", dataset.name, part.named.string(),
           part.dataset);
}

}  // namespace

Paths Hdf5File::files_behind(const std::string& dataset) const {
  const Hdf5Lock lock;
  if (!is_dataset(dataset)) return {};
  const Hdf5Handle id(H5Dopen2(*file_, dataset.c_str(), H5P_DEFAULT));
  std::set<Path> files{holder_of(id)};
  for (const VirtualPart& part : virtual_parts(id)) files.insert(part.found);
  files.erase(Path());
  return {files.begin(), files.end()};
}

std::shared_ptr<Source> Hdf5File::images(const std::string& dataset) const {
  const Hdf5Lock lock;
  const std::string name = path_.string() + ":" + dataset;
  if (!is_dataset(dataset)) {
    if (const auto target = link_target(dataset))
      fail("{} is a link to {}, which is missing; copy that file too", name, *target);
    fail("{} has no dataset {}", path_.string(), dataset);
  }
  const std::vector<Index> size = extent(dataset);
  const Shape shape = stack_shape(size, name);
  Dataset found{Hdf5Handle(H5Dopen2(*file_, dataset.c_str(), H5P_DEFAULT)),
                name,
                static_cast<int>(size.size()),
                shape,
                {1, shape[1], shape[2]}};
  find_encoding(found);
  const Hdf5Handle properties(H5Dget_create_plist(*found.id));
  const H5D_layout_t layout = H5Pget_layout(*properties);
  if (layout == H5D_CHUNKED) {
    find_chunks(found, *properties);
    find_filters(found, *properties);
  } else if (layout == H5D_VIRTUAL) {
    check_virtual_parts(found);
  } else if (layout == H5D_CONTIGUOUS && H5Pget_external_count(*properties) == 0) {
    if (H5Dget_storage_size(*found.id) == 0) fail("{} is empty: its pixels were never written", name);
    if (found.plain_type) return open_block(File(holder_of(found.id)), H5Dget_offset(*found.id), shape, found.encoding);
  }
  return std::make_shared<Hdf5Images>(std::move(found));
}

}  // namespace voxray
