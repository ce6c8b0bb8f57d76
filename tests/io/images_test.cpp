// Files from other programs' writers are read in tests/cli/formats.
#include "io/images/images.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <atomic>
#include <numeric>
#include <random>

#include "core/parallel.hpp"
#include "io/images/chunked.hpp"
#include "io/images/unpacked.hpp"
#include "stream/chunk_cache.hpp"
#include "support/arrays.hpp"
#include "support/folder.hpp"

namespace voxray::testing {
namespace {

using ::testing::AllOf;

std::string bytes_of(ConstArrayView array) {
  return {static_cast<const char*>(array.data), static_cast<std::size_t>(array.bytes())};
}

std::string npy(const std::string& dictionary, const std::string& elements) {
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(dictionary.size()) + '\0' + dictionary + elements;
}

std::string npy(ConstArrayView array) {
  return npy(fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}, {})}}", array.shape[0],
                         array.shape[1], array.shape[2]),
             bytes_of(array));
}

/// Reads seeded bands of rows, on all threads.
void expect_bands(const Source& source, ConstArrayView want) {
  ASSERT_EQ(source.shape(), want.shape);
  parallel_for(60, [&](Index seed) {
    std::mt19937 random(seed);
    const Index image = random() % want.shape[0], top = random() % want.shape[1];
    const Range rows{top, top + 1 + static_cast<Index>(random() % (want.shape[1] - top))};
    const Array band = poisoned({1, rows.size(), want.shape[2]}, source.dtype());
    source.read(image, rows, band.data);
    EXPECT_TRUE(identical(band, want.part(0, {image, image + 1}).part(1, rows))) << seed;
  });
}

TEST(Images, DecodesEveryGreySampleTiffAndRefusesColour) {
  const char* data = std::getenv("VOXRAY_DATA");
  if (!data) GTEST_SKIP() << "VOXRAY_DATA does not name the folder of test data";
  const Path folder = Path(data) / "tiff";
  std::ifstream table(folder / "expected.tsv");
  std::string line;
  std::getline(table, line);
  int checked = 0;
  for (; std::getline(table, line); ++checked) {
    std::vector<std::string> cells;
    std::istringstream row(line);
    for (std::string cell; std::getline(row, cell, '\t');) cells.push_back(cell);
    SCOPED_TRACE(cells[0]);
    const auto read = [&] { return read_stack(*open_images({folder / cells[0]})); };
    if (cells[8].ends_with(", 3)")) {
      EXPECT_THAT(read, throws_with("colour"));
      continue;
    }
    const Array stack = read();
    const auto [n, rows, columns] = stack.shape;
    EXPECT_EQ(n > 1 ? fmt::format("({}, {}, {})", n, rows, columns) : fmt::format("({}, {})", rows, columns), cells[8]);
    EXPECT_EQ(name_of(stack.dtype), cells[9]);
    std::vector<double> values(count(stack.shape));
    copy_array(view_of(values.data(), stack.shape), stack);
    EXPECT_FLOAT_EQ(std::ranges::min(values), std::stod(cells[10]));
    EXPECT_FLOAT_EQ(std::ranges::max(values), std::stod(cells[11]));
    EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0), std::stod(cells[12]), 1e-6);
    expect_bands(*open_images({folder / cells[0]}), stack);
  }
  EXPECT_GT(checked, 20);
}

TEST(Images, ReadsRawFilesOfEitherByteOrderAfterAHeader) {
  const Folder folder;
  const Paths files{folder.write("a", std::string("abc\1\2\3\4\5\6\7\0", 11)),
                    folder.write("b", "abc\1\1\2\2\3\3\4\4")};
  RawLayout layout{.rows = 1, .columns = 2, .header = 3};
  const std::array<std::uint16_t, 8> little{0x201, 0x403, 0x605, 7, 0x101, 0x202, 0x303, 0x404};
  expect_bands(*open_images(files, {layout}), view_of(little.data(), {4, 1, 2}));
  layout.big_endian = true;
  const std::array<std::uint16_t, 4> big{0x102, 0x304, 0x506, 0x700};
  expect_bands(*open_images({files[0]}, {layout}), view_of(big.data(), {2, 1, 2}));
  layout.header = 2;
  EXPECT_THAT([&] { open_images(files, {layout}); }, throws_with("has 11 bytes"));
  layout.rows = -1;
  EXPECT_THAT([&] { open_images(files, {layout}); }, throws_with("limits"));
}

TEST(Images, JoinsSelectsAndTransposesStacks) {
  const Folder folder;
  const Array stack = noise({7, 9, 5}, 1);
  const auto source = open_images(
      {folder.write("a.npy", npy(stack.part(0, {0, 4}))), folder.write("b.npy", npy(stack.part(0, {4, 7})))});
  expect_bands(*source, stack);
  expect_bands(*select_images(source, {6, 3, 0}), {stack.part(0, {6, 7}).data, stack.dtype, {3, 9, 5}, {-135, 5, 1}});
  expect_bands(*views_of_sinograms(source), {stack.data, stack.dtype, {9, 7, 5}, {5, 45, 1}});
  EXPECT_THAT([&] { select_images(source, {7}); }, throws_with("no image 7"));
  const Path fortran =
      folder.write("f.npy", npy("{'shape': (5, 9, 7), 'fortran_order': True, 'descr': '<f4'}", bytes_of(stack)));
  expect_bands(*open_images({fortran}), {stack.data, stack.dtype, {5, 9, 7}, {1, 5, 45}});
  expect_bands(*views_of_sinograms(open_images({fortran})), {stack.data, stack.dtype, {9, 5, 7}, {5, 1, 45}});
}

TEST(Images, FetchesEachChunkOnceInAPass) {
  struct Counted final : ChunkedImages {
    Counted() : ChunkedImages({10, 9, 4}, DType::float32, 4, 2) {}
    void fetch(Range images, Range rows, ArrayView to) const override {
      ++fetches;
      copy_elements(to, stack.part(0, images).part(1, rows));
    }
    bool is_compressed() const override { return true; }
    Array stack = noise(shape_, 2);
    mutable std::atomic<int> fetches = 0;
  } source;
  EXPECT_TRUE(identical(read_stack(source), source.stack));
  EXPECT_EQ(source.fetches, 3 * 5);
  expect_bands(source, source.stack);

  const std::shared_ptr<const Source> borrowed(std::shared_ptr<void>(), &source);
  for (const auto& [bytes, passes] : {std::pair{1 << 20, 3}, {3 * 2 * 9 * 16, 5}, {0, 10}}) {
    const auto cached = with_chunk_cache(borrowed, bytes);
    EXPECT_TRUE(cached->is_compressed());
    source.fetches = 0;
    for (Index i = 0; i < 10; ++i) cached->read(i, {0, 9}, Array({1, 9, 4}).data);
    EXPECT_EQ(source.fetches, passes * 5);
    expect_bands(*cached, source.stack);
  }

  if (const auto unpacked = unpacked_in(Folder().path.parent_path(), borrowed)) {  // unless that is a RAM disk
    expect_bands(*unpacked, source.stack);
    source.fetches = 0;
    for (Index i = 0; i < 10; ++i) unpacked->read(i, {0, 9}, Array({1, 9, 4}).data);
    EXPECT_EQ(source.fetches, 0);
  }
  EXPECT_FALSE(unpacked_in("/no such folder", borrowed));

  source.fetches = 0;
  EXPECT_TRUE(identical(read_stack(*keep_in_memory(borrowed, {0, 9}, 3)), source.stack));
  EXPECT_EQ(source.fetches, 3 * 5);
  source.fetches = 0;
  EXPECT_TRUE(identical(read_stack(*select_images(borrowed, {1, 3})).part(0, {1, 2}), source.stack.part(0, {3, 4})));
  EXPECT_EQ(source.fetches, 5);
  const auto some = select_images(borrowed, {1, 2, 3, 4, 6, 8, 9});
  const auto kept = keep_in_memory(some, {3, 8}, 2);
  const Array band({1, 4, 4});
  for (Index image = 0; image < 7; ++image) {
    kept->read(image, {3, 7}, band.data);
    EXPECT_TRUE(identical(band, read_stack(*some).part(0, {image, image + 1}).part(1, {3, 7})));
  }
}

TEST(Images, NamesTheFileThatIsWrong) {
  const Folder folder;
  const std::string good = npy(noise({1, 4, 6}, 3));
  const Paths files{folder.path / "odd", folder.write("b", good), folder.write("c", good)};
  const auto expect_refusal = [&](const std::string& words) {
    EXPECT_THAT([&] { open_images(files); }, AllOf(throws_with(files[0].string()), throws_with(words)));
  };
  expect_refusal("No such file");
  const auto with_shape = [](const char* shape) {
    return npy(fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': {}}}", shape), "1234");
  };
  for (const auto& [content, words] : std::vector<std::pair<std::string, std::string>>{
           {"", "is empty"},
           {"some text", "not a TIFF"},
           {good.substr(0, good.size() - 1), "cut short"},
           {npy(noise({1, 6, 4}, 3)), "odd has 6 x 4 pixels"},
           {npy(noise({2, 4, 6}, 3)), "holds 2 images"},
           {with_shape("(1000000, 1000000)"), "limits"},
           {with_shape("(-4, 6)"), "limits"},
           {with_shape("(24,)"), "1 dimensions"},
           {npy("{'descr': '|O', 'fortran_order': False, 'shape': (1, 1)}", "1234"), "neither integers"},
           {std::string("II*\0\xff\0\0\0", 8), "damaged"},
           {"\x89PNG\r\n\x1a\n", "cut short"}}) {
    folder.write("odd", content);
    expect_refusal(words);
  }
  std::filesystem::remove(files[0]);
  mkfifo(files[0].c_str(), 0600);
  expect_refusal("not a regular file");
}

}  // namespace
}  // namespace voxray::testing
