#include "io/volumes/output.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/fail.hpp"
#include "core/math.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "io/volumes/destination.hpp"
#include "io/volumes/partial.hpp"
#include "io/volumes/values.hpp"

namespace voxray {
namespace {

namespace fs = std::filesystem;

/// FNV-1a, which is the same in every build.
std::uint64_t digest_of(std::string_view text) {
  std::uint64_t digest = 0xCBF29CE484222325;
  for (const unsigned char c : text) digest = (digest ^ c) * 0x100000001B3;
  return digest;
}

/// Adds a band to a slice's checksum, which is never zero. It is to find writes that were lost, at the speed of memory.
std::uint64_t with_band(std::uint64_t checksum, ConstArrayView band) {
  const auto* bytes = static_cast<const char*>(band.data);
  const Index whole = band.bytes() / 8 * 8;
  std::uint64_t sum = 0;
  std::memcpy(&sum, bytes + whole, band.bytes() - whole);
  for (Index at = 0; at < whole; at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes + at, 8);
    sum += word;
  }
  return (checksum * 0x100000001B3 + sum) | std::uint64_t{1} << 63;
}

Mapping checked_mapping(Window window, DType dtype) {
  require(std::isfinite(window.high - window.low) && window.low <= window.high,
          "the window must run from a lower to a higher finite value, got {}:{}", window.low, window.high);
  if (window.low == window.high) window.high += std::max(1.0, std::abs(window.low));  // a constant volume
  return mapping_of(window, dtype);
}

/// A store, and how values along rising z become its numbers.
struct Target {
  Label label;
  std::shared_ptr<Store> store;

  Index stored_index(Index slice) const { return label.reversed ? label.shape()[0] - 1 - slice : slice; }

  /// Returns the checksum, with this band added.
  std::uint64_t put(Index slice, Range rows, ConstArrayView band, std::uint64_t checksum = 0) const {
    Array converted;
    if (label.mapping || band.dtype != label.dtype) {
      const auto [scale, offset] = label.mapping.value_or(Mapping{});
      converted = Array(band.shape, label.dtype);
      rescale(converted, band, {1 / scale, -offset / scale});
      band = converted;
    }
    store->write(stored_index(slice), rows, band.data);
    return with_band(checksum, band);
  }

  /// Zero if the slice cannot be read.
  std::uint64_t checksum(Index slice) const try {
    std::uint64_t checksum = 0;
    for_each_band(*store, stored_index(slice),
                  [&](Range, ConstArrayView band) { checksum = with_band(checksum, band); });
    return checksum;
  } catch (const Error&) {
    return 0;
  }
};

/// What every process that writes to an output does.
class Writer final : public Sink {
 public:
  explicit Writer(const OutputSpec& spec) : destination(spec), record(destination.partial()) {
    label = {.info = spec.info, .dtype = spec.dtype, .reversed = spec.reversed};
    check_shape(label.shape(), spec.path);
    if (destination.holds_slices()) label.prefix = spec.prefix;
    if (is_integer(spec.dtype) && spec.window) label.mapping = checked_mapping(*spec.window, spec.dtype);
    job = digest_of(fmt::format("{} {} {} {}", VOXRAY_VERSION, static_cast<int>(format_of(spec.path)), label.mark(),
                                spec.fingerprint));
    if (!spec.fingerprint.empty()) label.job = fmt::format("{:016x}", job);

    const std::shared_ptr<Store> store = destination.make_store(label);
    through_scratch = is_integer(spec.dtype) && !spec.window && !spec.info.projections;
    // Threads can write and remove a file for each slice side by side, but must take turns at a single one.
    const Label floats{.info = spec.info};
    target = through_scratch
                 ? Target{floats, std::make_shared<SlicesStore>(destination.partial() / "scratch", floats, "", "")}
                 : Target{label, store};
    disk_bytes = store->disk_bytes() + (through_scratch ? target.store->disk_bytes() : 0);
  }

  void write(Index first, ConstArrayView images) override {
    const Shape& shape = label.shape();
    const Index n = images.shape[0];
    require(
        first >= 0 && first + n <= shape[0] && images.shape == Shape{n, shape[1], shape[2]} && images.is_contiguous(),
        "{} from slice {} is not a contiguous part of {}", describe(images.shape), first, describe(shape));
    std::vector<std::uint64_t> checksums(n);
    parallel_for(n, [&](Index k) {
      for (const Range rows : bands_of(shape))
        checksums[k] = target.put(first + k, rows, images.part(0, {k, k + 1}).part(1, rows), checksums[k]);
    });
    record.set(first, checksums);
  }

  Index alignment() const override { return target.store->alignment(); }

  Destination destination;
  Record record;
  Label label;  ///< Of the output itself.
  std::uint64_t job = 0;
  bool through_scratch = false;
  Target target;  ///< The output, or the scratch file.
  Index disk_bytes = 0;
};

class OwnedOutput final : public Output {
 public:
  explicit OwnedOutput(const OutputSpec& spec)
      : writer_(spec), folder_(destination().partial(), spec.path), overwrite_(spec.overwrite) {
    const auto earlier_job = spec.resume ? writer_.record.job() : std::nullopt;
    if (spec.resume && is_whole_already()) {
      finished_ = true;
      folder_.clear();
    } else if (earlier_job) {
      if (*earlier_job != writer_.job) refuse_changed_job();
      resume();
    } else {
      if (spec.resume && !overwrite_ && destination().existing()) refuse_changed_job();
      start();
    }
  }

  OwnedOutput(const OwnedOutput&) = delete;
  OwnedOutput& operator=(const OwnedOutput&) = delete;

  ~OwnedOutput() override {
    if (!kept_) folder_.clear();
  }

  void write(Index first, ConstArrayView images) override try {
    writer_.write(first, images);
  } catch (const DiskFull& full) {
    if (!keep()) throw;
    fail<DiskFull>("{}; make room, and finish the output with --resume", full.what());
  }

  Index alignment() const override { return writer_.alignment(); }

  std::vector<Range> missing() const override {
    std::vector<Range> runs;
    if (finished_) return runs;
    const std::vector<std::uint64_t> checksums = writer_.record.checksums(slices());
    for (Index first = 0, step = alignment(); first < slices(); first += step) {
      const Index end = std::min(first + step, slices());
      if (std::count(checksums.begin() + first, checksums.begin() + end, 0) == 0) continue;
      if (runs.empty() || runs.back().end != first) runs.push_back({first, first});
      runs.back().end = end;
    }
    return runs;
  }

  std::shared_ptr<Source> written() const override {
    if (finished_) return open_volume(destination().path()).slices;
    const Target& target = writer_.target;
    return values_of(target.store, target.label.mapping, target.label.reversed);
  }

  bool needs_window() const override { return writer_.through_scratch && !writer_.label.mapping && !finished_; }

  void set_window(Window window) override {
    require(writer_.through_scratch, "the window of {} is settled already", destination().path().string());
    writer_.label.mapping = checked_mapping(window, writer_.label.dtype);
  }

  Path stage(const Path& file) override {
    staged_.emplace_back(destination().partial() / fmt::format("beside{}", staged_.size()), file);
    return staged_.back().first;
  }

  bool keep() override {
    if (writer_.record.job() && std::ranges::any_of(writer_.record.checksums(slices()), std::identity{})) kept_ = true;
    return kept_;
  }

  void commit(const Monitor& monitor) override {
    if (const auto runs = missing(); !runs.empty())
      fail("slices {}:{} of {} were never written", runs[0].begin, runs[0].end, destination().path().string());
    require(!needs_window(), "{} needs a window for its integers", destination().path().string());
    if (!finished_) {
      kept_ = true;  // Whatever fails from here on, the slices are worth having.
      (writer_.through_scratch ? convert_scratch(monitor) : writer_.target.store)->finish(monitor);
      destination().check(overwrite_);
      writer_.record.set_moving();
    }
    for (const auto& [from, to] : staged_) move_file(from, to);
    if (!finished_) destination().move_into_place();
    folder_.clear();
    folder_.release();
    kept_ = false;
  }

  bool was_finished() const override { return finished_; }

 private:
  const Destination& destination() const { return writer_.destination; }
  Index slices() const { return writer_.label.shape()[0]; }

  bool is_whole_already() const {
    const Path staged = destination().staged().main;
    if (writer_.record.is_moving() && fs::exists(staged) && !(fs::is_directory(staged) && fs::is_empty(staged)))
      return false;
    const std::optional<Label> there = destination().existing();
    return there && !there->job.empty() && there->job == writer_.label.job;
  }

  [[noreturn]] void refuse_changed_job() const {
    fail(
        "cannot resume {}: the inputs or the settings have changed since it was begun; restore them, or start again "
        "with --overwrite and without --resume",
        destination().path().string());
  }

  void check_space(Index needed) const {
    std::error_code unknown;
    const fs::space_info space = fs::space(destination().partial(), unknown);
    // Some network and virtual file systems claim no size at all.
    if (!unknown && space.capacity > 0 && space.available < static_cast<std::uintmax_t>(needed))
      fail<DiskFull>(
          "{} needs {} of disk space{}, but only {} is free; make room, or choose another place or a smaller grid",
          destination().path().string(), describe_bytes(needed),
          writer_.through_scratch ? " with its scratch file (a window saves that)" : "",
          describe_bytes(space.available));
  }

  void start() {
    destination().check(overwrite_);
    folder_.clear();
    try {
      check_space(writer_.disk_bytes);
      writer_.target.store->create();
      writer_.record.start(writer_.job, slices());
    } catch (...) {
      folder_.clear();
      throw;
    }
  }

  void resume() {
    overwrite_ = overwrite_ || writer_.record.is_moving();
    destination().check(overwrite_);
    if (writer_.through_scratch) discard_conversion();
    check_space(std::max<Index>(writer_.disk_bytes - folder_.disk_bytes(), 0));
    writer_.target.store->create();
    std::vector<std::uint64_t> checksums = writer_.record.checksums(slices());
    parallel_for(slices(), [&](Index slice) {
      if (checksums[slice] != 0 && checksums[slice] != writer_.target.checksum(slice)) checksums[slice] = 0;
    });
    writer_.record.set(0, checksums);
    kept_ = std::ranges::any_of(checksums, std::identity{});
  }

  void discard_conversion() const {
    fs::remove_all(destination().staged().main);
    fs::remove(destination().staged().companion);
  }

  std::shared_ptr<Store> convert_scratch(const Monitor& monitor) const {
    const Target output{writer_.label, destination().make_store(writer_.label)};
    output.store->create();
    for_each_image({0, slices()}, monitor, "converting", [&](Index slice, int) {
      for_each_band(*writer_.target.store, slice,
                    [&](Range rows, ConstArrayView band) { output.put(slice, rows, band); });
    });
    return output.store;
  }

  Writer writer_;
  PartialFolder folder_;
  bool overwrite_, finished_ = false;
  std::atomic<bool> kept_ = false;
  std::vector<std::pair<Path, Path>> staged_;
};

}  // namespace

void check_output(const OutputSpec& spec) {
  const Destination destination(spec);
  PartialFolder::check_free(destination.partial(), spec.path);
  // Whether an output that is there is this job's own only shows once the job is known.
  destination.check(spec.overwrite ||
                    (spec.resume && (destination.existing() || Record(destination.partial()).is_moving())));
}

std::unique_ptr<Output> create_output(const OutputSpec& spec) { return std::make_unique<OwnedOutput>(spec); }

std::unique_ptr<Sink> attach_output(const OutputSpec& spec) {
  auto writer = std::make_unique<Writer>(spec);
  if (writer->record.job() != writer->job)
    fail("{} was not begun with these inputs and settings; every rank must see the same files and settings",
         spec.path.string());
  return writer;
}

}  // namespace voxray
