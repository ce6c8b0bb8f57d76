#include "io/images/hdf5.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "io/images/formats.hpp"
#include "io/images/hdf5_library.hpp"

namespace voxray {
namespace {

std::recursive_mutex library_mutex;

/// A dataset or an attribute.
class Values {
 public:
  Values(hid_t file, const std::string& name, const std::string& attribute)
      : is_attribute_(!attribute.empty()),
        object_(is_attribute_ ? H5Aopen_by_name(file, name.c_str(), attribute.c_str(), H5P_DEFAULT, H5P_DEFAULT)
                              : H5Dopen2(file, name.c_str(), H5P_DEFAULT)),
        type_((is_attribute_ ? H5Aget_type : H5Dget_type)(*object_)),
        space_((is_attribute_ ? H5Aget_space : H5Dget_space)(*object_)) {}

  hid_t type() const { return *type_; }
  hid_t space() const { return *space_; }

  Index count(Index most) const {
    const Index n = H5Sget_simple_extent_npoints(*space_);
    if (n < 0 || n > most) fail("{} has {} values, and the limit is {}", name(), n, most);
    return n;
  }

  void read(hid_t as, void* to) const {
    if ((is_attribute_ ? H5Aread(*object_, as, to) : H5Dread(*object_, as, H5S_ALL, H5S_ALL, H5P_DEFAULT, to)) >= 0)
      return;
    const std::string problem = hdf5_problem();
    fail("cannot read {}: {}", name(), problem);
  }

 private:
  std::string name() const {
    return hdf5_string([&](char* to, std::size_t size) { return H5Fget_name(*object_, to, size); }) + ":" +
           hdf5_string([&](char* to, std::size_t size) { return H5Iget_name(*object_, to, size); });
  }

  bool is_attribute_;
  Hdf5Handle object_, type_, space_;
};

herr_t collect_name(hid_t /*group*/, const char* name, const H5L_info_t* /*link*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

}  // namespace

Hdf5Lock::Hdf5Lock() : lock_(library_mutex) {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Hdf5Lock::~Hdf5Lock() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

Hdf5Handle::~Hdf5Handle() {
  if (id_ < 0) return;
  const Hdf5Lock lock;
  H5Idec_ref(id_);
}

std::string hdf5_problem() {
  std::string problem = "the file is damaged";
  const auto take_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &problem);
  return problem;
}

bool is_hdf5(const Path& file) {
  if (std::error_code absent; !std::filesystem::is_regular_file(file, absent)) return false;
  // The signature follows a user block of 0, 512, 1024, ... bytes. Looking for it here saves starting the library.
  const File opened(file);
  std::string signature(8, '\0');
  for (Index offset = 0; offset + 8 <= opened.size(); offset = std::max<Index>(512, 2 * offset)) {
    opened.read(offset, 8, signature.data());
    if (signature == "\x89HDF\r\n\x1a\n") return true;
  }
  return false;
}

Hdf5File::Hdf5File(const Path& file) : path_(file) {
  if (File(file).size() == 0) fail("{} is empty", file.string());
  const Hdf5Lock lock;
  const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_file_locking(*access, false, true);  // Read-only and network file systems often cannot lock.
  file_ = {new hid_t(H5Fopen(file.c_str(), H5F_ACC_RDONLY, *access)), [](const hid_t* id) {
             const Hdf5Handle closer(*id);
             delete id;
           }};
  if (*file_ < 0) fail("cannot read {} as HDF5: {}", file.string(), hdf5_problem());
}

bool Hdf5File::is_dataset(const std::string& name) const {
  const Hdf5Lock lock;
  return H5Iget_type(*Hdf5Handle(H5Oopen(*file_, name.c_str(), H5P_DEFAULT))) == H5I_DATASET;
}

std::optional<std::string> Hdf5File::link_target(const std::string& name) const {
  const Hdf5Lock lock;
  H5L_info_t link;
  if (H5Lget_info(*file_, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD) return {};
  std::string value(link.u.val_size, '\0');
  H5Lget_val(*file_, name.c_str(), value.data(), value.size(), H5P_DEFAULT);
  const char *file = nullptr, *object = nullptr;
  if (link.type == H5L_TYPE_EXTERNAL && H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file, &object) >= 0)
    return fmt::format("{}:{}", file, object);
  return value.substr(0, value.find('\0'));
}

std::vector<std::string> Hdf5File::children(const std::string& group) const {
  const Hdf5Lock lock;
  std::vector<std::string> names;
  H5Literate_by_name(*file_, group.c_str(), H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name, &names, H5P_DEFAULT);
  return names;
}

std::vector<std::string> Hdf5File::datasets() const {
  const Hdf5Lock lock;
  std::vector<std::string> names;
  H5Lvisit(*file_, H5_INDEX_NAME, H5_ITER_INC, collect_name, &names);
  for (std::string& name : names) name.insert(0, 1, '/');
  std::erase_if(names, [&](const std::string& name) { return link_target(name) || !is_dataset(name); });
  return names;
}

std::vector<Index> Hdf5File::extent(const std::string& dataset) const {
  const Hdf5Lock lock;
  std::array<hsize_t, H5S_MAX_RANK> extent{};
  const int rank = H5Sget_simple_extent_dims(Values(*file_, dataset, {}).space(), extent.data(), nullptr);
  return {extent.begin(), extent.begin() + std::max(rank, 0)};
}

std::optional<std::vector<double>> Hdf5File::numbers(const std::string& name, const std::string& attribute) const {
  const Hdf5Lock lock;
  const Values values(*file_, name, attribute);
  if (const H5T_class_t kind = H5Tget_class(values.type()); kind != H5T_INTEGER && kind != H5T_FLOAT) return {};
  std::vector<double> numbers(values.count(most_images));
  if (!numbers.empty()) values.read(H5T_NATIVE_DOUBLE, numbers.data());
  return numbers;
}

std::optional<std::string> Hdf5File::text(const std::string& name, const std::string& attribute) const {
  constexpr Index most_bytes = 64 << 20;
  const Hdf5Lock lock;
  const Values values(*file_, name, attribute);
  if (H5Tget_class(values.type()) != H5T_STRING) return {};
  const Index size = std::max<Index>(H5Tget_size(values.type()), 1), n = values.count(most_bytes / size);
  if (n == 0) return {};
  if (H5Tis_variable_str(values.type()) > 0) {
    std::vector<char*> strings(n);
    values.read(values.type(), static_cast<void*>(strings.data()));
    std::string first = strings[0] ? strings[0] : "";
    std::ranges::for_each(strings, H5free_memory);
    return first;
  }
  std::string strings(n * size, '\0');
  values.read(values.type(), strings.data());
  strings.resize(std::min<std::size_t>(size, strings.find('\0')));
  return strings.substr(0, strings.find_last_not_of(' ') + 1);
}

}  // namespace voxray
