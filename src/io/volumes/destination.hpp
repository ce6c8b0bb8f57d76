#pragma once

#include "io/volumes/output.hpp"
#include "io/volumes/store.hpp"

namespace voxray {

/// Where an output is to go, what lies there now, and how it gets there.
class Destination {
 public:
  /// Throws for an unknown ending, or a type that the format lacks.
  explicit Destination(const OutputSpec& spec);

  const Path& path() const { return path_; }
  bool holds_slices() const { return format_ == Format::tiff_slices || format_ == Format::raw_slices; }

  /// The folder in which the output lies until it is whole, on the same file system.
  const Path& partial() const { return partial_; }
  /// The output's files in that folder.
  StorePaths staged() const;
  std::shared_ptr<Store> make_store(const Label& label) const;

  /// The label of a whole output of voxray's that is there now.
  std::optional<Label> existing() const;

  /// Throws if something is in the way that may not be replaced.
  void check(bool may_replace) const;

  /// Gives the staged files their names. What they replace is moved into the partial folder, to go with it.
  void move_into_place() const;

 private:
  bool is_folder() const { return holds_slices() || format_ == Format::zarr; }
  Path companion() const;
  /// The files and folders that the output would take the place of.
  Paths replaced() const;
  void check_inputs(const Paths& doomed) const;
  void check_folder(const Paths& doomed) const;

  Format format_;
  Path path_, partial_;
  std::string prefix_;
  Paths inputs_;
};

}  // namespace voxray
