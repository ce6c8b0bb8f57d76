// A job's output and the files beside it.
#pragma once

#include <string>
#include <string_view>

#include "io/volumes/output.hpp"
#include "job/scan.hpp"

namespace voxray::job {

/// How every settings file that voxray writes begins.
inline constexpr std::string_view record_start = "# Written by voxray";

/// Throws if `file` exists, unless `overwrite` is set and voxray wrote it.
void require_replaceable(const Path& file, bool ours, bool overwrite);

/// The output as the settings describe it. The grid and the fingerprint are for the caller to fill in.
OutputSpec output_spec(const Path& output, const Choices& choices);

/// The same, after the refusals of `check_output`.
OutputSpec checked_spec(const Path& output, const Choices& choices);

/// Stands for the settings that affect the result, and the state of every input file.
std::string fingerprint_of(const Scan& scan);

/// NAME.voxray.toml, NAME.preview.png and so on. NAME is the output's name without its ending, unless the files of
/// another output have that already.
class SideFiles {
 public:
  explicit SideFiles(const Path& output);

  Path record() const { return named(".voxray.toml"); }
  Path preview() const { return named(".preview.png"); }
  Path residuals() const { return named(".residual.png"); }
  Path scores() const { return named(".scores.csv"); }

  /// Throws if that would replace the record of a different run without leave.
  void require_free(const Choices& choices, const std::string& fingerprint) const;

  /// The line by which a record is known as that of this output.
  std::string output_line() const;
  /// What goes in the record.
  std::string record_text(const Choices& choices, const std::string& fingerprint, std::string_view command) const;

 private:
  Path named(std::string_view ending) const { return stem_.string() + std::string(ending); }

  bool is_ours() const;
  bool is_vacant() const;
  bool has_foreign_picture() const;

  Path output_, stem_;
};

/// `create_output`, if the side files are free and the output is no folder of inputs.
std::unique_ptr<Output> start_output(const OutputSpec& spec, const SideFiles& sides, const Choices& choices);

/// Throws if `output` is one of `inputs`, or the folder of one.
void require_no_input(const Path& output, const Paths& inputs);

}  // namespace voxray::job
