// Bare little-endian numbers: one file with a header for VGStudio beside it, or one file for each slice.
#include "core/fail.hpp"
#include "io/images/mark.hpp"
#include "io/volumes/store.hpp"

namespace voxray {
namespace {

std::string vgi_of(const Path& name, const Label& label) {
  const auto [nz, ny, nx] = label.shape();
  const char kind = numpy_code(label.dtype)[1];
  const std::string layout = fmt::format("size = {} {} {}\ndatatype = {}\nbitsperelement = {}\n", nx, ny, nz,
                                         kind == 'f'   ? "float"
                                         : kind == 'i' ? "signed integer"
                                                       : "unsigned integer",
                                         8 * size_of(label.dtype));
  const auto &voxel = label.voxel(), &offset = label.offset();
  return fmt::format(
      "{{volume1}}\n[representation]\n{0}[file1]\nSkipHeader = 0\nFileFormat = raw\nName = {1}\n{0}"
      "{{volumeprimitive1}}\n[geometry]\nresolution = {2} {3} {4}\nposition = {5} {6} {7}\nunit = {8}\n"
      "[volume]\nvolume = volume1\n[description]\ntext = {9}\n",
      layout, name.string(), voxel[2], voxel[1], voxel[0], offset[2], offset[1], offset[0], label.info.unit(),
      label.mark());
}

class RawSlices final : public SlicesStore {
 public:
  RawSlices(const Path& folder, const Label& label) : SlicesStore(folder, label, ".raw", ""), mark_(label.mark()) {}

  void finish(const Monitor& /*monitor*/) override { write_file(folder_ / raw_slices_header, mark_ + '\n'); }

 private:
  std::string mark_;
};

}  // namespace

Path raw_companion(const Path& output) { return Path(output).replace_extension(".vgi"); }

std::shared_ptr<Store> raw_store(const StorePaths& paths, const Label& label) {
  require(paths.name.native().find_first_of("\r\n") == std::string::npos,
          "a .vgi header cannot name a file with a line break in its name; choose another output");
  auto store = std::make_shared<BlockStore>(paths.main, label, "");
  store->add_header_file(paths.companion, vgi_of(paths.name, label));
  return store;
}

std::shared_ptr<Store> raw_slices_store(const StorePaths& paths, const Label& label) {
  return std::make_shared<RawSlices>(paths.main, label);
}

}  // namespace voxray
