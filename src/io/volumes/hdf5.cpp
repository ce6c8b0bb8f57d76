// One contiguous dataset at the end of an HDF5 file. The library only makes the header, so that the slices can be
// written by offset, without its lock and from several processes.
#include "core/fail.hpp"
#include "io/images/hdf5_library.hpp"
#include "io/volumes/store.hpp"

namespace voxray {
namespace {

Hdf5Handle type_of(DType dtype) {
  const char kind = numpy_code(dtype)[1];
  Hdf5Handle type(H5Tcopy(dtype == DType::float64 ? H5T_IEEE_F64LE
                          : kind == 'f'           ? H5T_IEEE_F32LE
                          : kind == 'i'           ? H5T_STD_I32LE
                                                  : H5T_STD_U32LE));
  if (dtype == DType::float16) {
    H5Tset_fields(*type, 15, 10, 5, 0, 10);
    H5Tset_ebias(*type, 15);
  }
  H5Tset_size(*type, size_of(dtype));
  return type;
}

class Hdf5Store final : public BlockStore {
 public:
  Hdf5Store(const Path& file, const Label& label) : BlockStore(file, label, ""), label_(label) {}

  // The library would empty a file that is being resumed, so that one gets a copy of the header.
  void create() override {
    const Path fresh = Path(file_) += ".new";
    const Index start = write_header(fresh);
    if (start != block_start(File(fresh))) fail("this HDF5 library did not put the voxels last in {}", file_.string());
    if (std::filesystem::exists(file_)) {
      BlockStore(file_, label_, File(fresh).head(start)).create();
      std::filesystem::remove(fresh);
    } else {
      move_file(fresh, file_);
    }
    map();
  }

 private:
  Index block_start(const File& file) const override { return file.size() - label_.bytes(); }

  void check(std::int64_t status) const {
    if (status < 0) fail("cannot write {}: {}", file_.string(), hdf5_problem());
  }

  void set(hid_t object, const char* name, hid_t type, const Hdf5Handle& space, const void* value) const {
    check(H5Awrite(*Hdf5Handle(H5Acreate2(object, name, type, *space, H5P_DEFAULT, H5P_DEFAULT)), type, value));
  }

  void set(hid_t object, const char* name, const std::string& text) const {
    const Hdf5Handle type(H5Tcopy(H5T_C_S1));
    H5Tset_size(*type, text.size() + 1);
    set(object, name, *type, Hdf5Handle(H5Screate(H5S_SCALAR)), text.c_str());
  }

  void set(hid_t object, const char* name, double number) const {
    set(object, name, H5T_NATIVE_DOUBLE, Hdf5Handle(H5Screate(H5S_SCALAR)), &number);
  }

  void set(hid_t object, const char* name, const std::array<double, 3>& numbers) const {
    const hsize_t size = 3;
    set(object, name, H5T_NATIVE_DOUBLE, Hdf5Handle(H5Screate_simple(1, &size, nullptr)), numbers.data());
  }

  void describe(hid_t dataset) const {
    const auto& voxel = label_.voxel();
    set(dataset, "voxel_size", voxel);
    set(dataset, "origin", label_.offset());
    set(dataset, "length_unit", label_.info.unit());
    // Where Fiji's HDF5 plugin and ilastik look.
    if (!label_.info.lengths_in_pixels)
      set(dataset, "element_size_um", std::array{1e3 * voxel[0], 1e3 * voxel[1], 1e3 * voxel[2]});
    if (label_.info.projections) return;
    set(dataset, "units", label_.info.value_unit());
    set(dataset, "handedness", label_.info.handedness());
    if (!label_.mapping) return;
    set(dataset, "scale_factor", label_.mapping->scale);
    set(dataset, "add_offset", label_.mapping->offset);
  }

  /// Returns where the voxels start.
  Index write_header(const Path& path) const {
    const Hdf5Lock lock;
    const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS)), properties(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_file_locking(*access, false, true);
    H5Pset_meta_block_size(*access, 16384);  // Room for all attributes before the voxels.
    H5Pset_small_data_block_size(*access, 0);
    H5Pset_alloc_time(*properties, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(*properties, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(*properties, false);
    const Hdf5Handle type = type_of(dtype_), file(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, *access));
    check(*file);
    set(*file, "record", label_.mark());
    const std::vector<hsize_t> extent(shape_.begin(), shape_.end());
    const Hdf5Handle space(H5Screate_simple(3, extent.data(), nullptr));
    const Hdf5Handle dataset(H5Dcreate2(*file, label_.info.projections ? "projections" : "volume", *type, *space,
                                        H5P_DEFAULT, *properties, H5P_DEFAULT));
    check(*dataset);
    describe(*dataset);
    check(H5Fflush(*file, H5F_SCOPE_LOCAL));
    return H5Dget_offset(*dataset);
  }

  Label label_;
};

}  // namespace

std::shared_ptr<Store> hdf5_store(const StorePaths& paths, const Label& label) {
  return std::make_shared<Hdf5Store>(paths.main, label);
}

}  // namespace voxray
