// The range and the percentiles of a volume's values.
#pragma once

#include <mutex>
#include <vector>

#include "backend/common/tally.hpp"
#include "io/pictures/pictures.hpp"
#include "job/choices.hpp"

namespace voxray::job {

/// Passes slices on to a sink, and takes their range and the planes of the preview on the way.
class Watcher final : public Sink {
 public:
  Watcher(Sink& sink, const VolumeInfo& info);

  void write(Index first, ConstArrayView slices) override;
  Index alignment() const override { return sink_.alignment(); }

  /// Counts a range that another process has seen.
  void include(Window range);
  /// Takes the preview of these slices from the finished volume, if they did not pass here; and the range if asked.
  void catch_up(const Source& volume, Range slices, bool range_too, const Monitor& monitor);

  Window range() const { return {tally_.low, tally_.high}; }
  const Preview& preview() const { return preview_; }

 private:
  void measure(ConstArrayView slice);

  Sink& sink_;
  Preview preview_;
  std::vector<char> seen_;
  std::mutex mutex_;
  Tally tally_;
};

/// The window for an integer type that has none in 1/mm: the percentiles that the settings name, or else the volume's
/// `range`. It takes their place in the settings.
Window settle_window(const Source& volume, Window range, Choices& choices, const Monitor& monitor);

}  // namespace voxray::job
