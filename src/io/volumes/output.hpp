// A volume on its way to disk. Until it is whole it lies in the folder OUT.partial, with a lock and a record of the
// slices that are done.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/volumes/volume.hpp"
#include "voxray/execution.hpp"

namespace voxray {

struct OutputSpec {
  Path path;
  VolumeInfo info;
  DType dtype = DType::float32;
  /// For integer types. Without one, slices wait in a float scratch file for `Output::set_window`.
  std::optional<Window> window;
  /// Stores the last slice first. Callers still count slices along rising z.
  bool reversed = false;
  /// In a folder of slices, what comes before each file's number.
  std::string prefix = "slice_";

  bool overwrite = false;
  /// Takes up what an earlier run left, if it left anything.
  bool resume = false;
  /// Stands for the inputs and settings that affect the result; resuming is refused if it has changed.
  std::string fingerprint;
  /// Files that the output must not replace, even with `overwrite`.
  Paths inputs;
};

/// The refusals that need no grid, to be made before any long work: an unknown ending, a type that the format lacks,
/// an output that exists, or one that is being written. Changes nothing on disk.
void check_output(const OutputSpec& spec);

/// Destroying it before `commit` removes what was written, unless it is to be kept for resuming.
class Output : public Sink {
 public:
  /// The runs of slices that are still to be written. Each starts at a multiple of `alignment()`.
  virtual std::vector<Range> missing() const = 0;

  /// Reads back slices that are done, by any process, as values in 1/mm along rising z. Not after `commit`.
  virtual std::shared_ptr<Source> written() const = 0;

  /// Whether `set_window` has to come before `commit`. Until then `written` gives the unrounded values.
  virtual bool needs_window() const = 0;
  virtual void set_window(Window window) = 0;

  /// Where to write a file that `commit` is to move to `file`, beside the output, just before the output itself.
  virtual Path stage(const Path& file) = 0;

  /// Leaves the slices that are done on disk if the job does not finish. True if there are any. A write that fails
  /// for want of space does this by itself.
  virtual bool keep() = 0;

  /// Converts the scratch file or builds the pyramid, if there is one, and gives the output its name. Throws if a
  /// slice is missing. An earlier output is removed only now.
  virtual void commit(const Monitor& monitor = {}) = 0;

  /// True if `resume` found this very output already whole. Nothing is missing then, and `commit` moves staged files.
  virtual bool was_finished() const = 0;
};

/// Makes the checks of `check_output`, checks the free space, takes the lock, and starts or resumes the output.
std::unique_ptr<Output> create_output(const OutputSpec& spec);

/// Joins an output that another process has created from the same `spec`, and will commit.
std::unique_ptr<Sink> attach_output(const OutputSpec& spec);

}  // namespace voxray
