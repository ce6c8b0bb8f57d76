// The HDF5 library's lock, handles and errors, for the files that call it.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>

namespace voxray {

/// Held round every call of the library, which may not be thread-safe. It also keeps the library from printing.
class Hdf5Lock {
 public:
  Hdf5Lock();
  ~Hdf5Lock();

 private:
  std::scoped_lock<std::recursive_mutex> lock_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

/// Owns an identifier of any kind; false if the call that made it failed.
class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(id) {}
  Hdf5Handle(Hdf5Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  ~Hdf5Handle();

  hid_t operator*() const { return id_; }
  explicit operator bool() const { return id_ >= 0; }

 private:
  hid_t id_;
};

/// The library's words for why its last call on this thread failed.
std::string hdf5_problem();

/// The string from a call that is given a buffer and its size, and returns the string's length.
template <class Call>
std::string hdf5_string(const Call& call) {
  std::string text(std::max<ssize_t>(call(nullptr, 0), 0), '\0');
  call(text.data(), text.size() + 1);
  return text;
}

}  // namespace voxray
