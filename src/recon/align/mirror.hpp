// Opposite rays measure the same line, so about the right axis the views of a pair mirror each other.
#pragma once

#include <array>
#include <vector>

#include "recon/align/pairs.hpp"
#include "recon/align/pyramid.hpp"

namespace voxray {

/// Where the image of the rotation axis lies.
struct Axis {
  double column = 0;  ///< In detector pixels.
  double roll = 0;    ///< In radians.
};

/// How a quantity changes with the axis's column, per detector pixel, and with its roll.
struct Sensitivity {
  float column, roll;
};

/// One pair of opposite rays. Slopes along the row are compared, so the brightness of a view does not matter.
struct Match {
  float front, back;  ///< The two slopes.
  float mismatch;     ///< Their difference, less what the cone angle explains.
  float trust;        ///< The inverse of the noise's gain.
  Sensitivity sum;    ///< Of the mismatch, which goes by the sum of the two sides.
  Sensitivity noise;  ///< The same from their difference, which holds as much noise and no object.
  int row, distance;  ///< In the level's pixels. The distance is the front ray's from the axis, with its sign.
};

/// For each pair, its matches.
using Matches = std::vector<std::vector<Match>>;

/// The opposite rays of one level, in one sense of rotation.
class Mirror {
 public:
  /// `sense` is 1, or -1 for negated angles.
  Mirror(Level level, const Circular& scan, const Pairing& pairing, double sense);

  /// The mean of a full turn, which mirrors itself whatever the tilt.
  Mirror(Level mean, const Circular& scan);

  const Level& level() const { return level_; }

  /// Takes pairs until about `budget` matches lie on the detector.
  Matches compare(Axis axis, Index budget) const;

 private:
  /// A ray and its opposite, at every height.
  struct Sheet {
    std::array<float, 2> across;   ///< Where each meets the central row, in mm from the central ray.
    std::array<float, 2> stretch;  ///< Height on the detector, over height at the source's distance from it.
    std::array<std::array<float, 3>, 2> weights;
    float trust;
  };

  /// The sheets of one pair, a pixel apart.
  struct Strip {
    std::array<std::array<const float*, 3>, 2> images;
    std::array<float, 2> per_radian;  ///< Turns the change over a triple into half a rate.
    Index first = 0;                  ///< The first sheet's distance from the axis, in pixels.
    std::vector<Sheet> sheets;
  };

  struct Samples;

  double pitch(int axis) const { return scan_.pixel[axis] * level_.bin[axis]; }
  double height(Index row) const;
  Sheet sheet_at(Index distance) const;
  Strip strip_of(const ViewPair& pair, double step, double sense) const;
  Range visible(const Strip& strip, Axis axis) const;
  Samples sample(const Strip& strip, Range sheets, Axis axis) const;
  std::vector<Match> match(const Strip& strip, Range sheets, Axis axis) const;

  Level level_;
  Circular scan_;
  double curvature_;  ///< Radians of the fan per mm of the detector.
  std::vector<Strip> strips_;
};

}  // namespace voxray
