// The element-wise work of the projector and the solvers.
#pragma once

#include <cmath>

#include "backend/common/functor_list.hpp"
#include "backend/common/span.hpp"
#include "backend/common/tally.hpp"

namespace voxray {

template <class T>
struct Bounds {
  T lower = -HUGE_VAL, upper = HUGE_VAL;

  /// NaN stays NaN, so that divergence shows.
  VOXRAY_HD T operator()(T value) const { return value < lower ? lower : value > upper ? upper : value; }
};

/// The products, in mm^2, of a pose's u and v, and of the ray w to `column0` of the first row.
template <class T>
struct RayMetric {
  T uu, vv, ww, uv, uw, vw;
  T column0;
};

/// Multiplies each pixel by the length of its ray up to the detector.
template <class T>
struct WeighByLength {
  Span<T> out;
  Span<const T> in;
  const RayMetric<T>* metrics;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const {
    const RayMetric<T>& m = metrics[k];
    const T a = static_cast<T>(static_cast<int>(i)) - m.column0, b = static_cast<T>(static_cast<int>(j));
    out(k, j, i) = in(k, j, i) * std::sqrt(m.ww + a * (a * m.uu + 2 * (m.uw + b * m.uv)) + b * (b * m.vv + 2 * m.vw));
  }
};

template <class T>
struct AddScaled {
  Span<T> to;
  T factor;
  Span<const T> other;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const { to(k, j, i) += factor * other(k, j, i); }
};

/// to = x * factor.
template <class T>
struct Multiply {
  Span<T> to;
  Span<const T> x, factor;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const { to(k, j, i) = x(k, j, i) * factor(k, j, i); }
};

/// x = 0 wherever the weight is, whatever x holds.
template <class T>
struct Blank {
  Span<T> x;
  Span<const T> weights;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const {
    if (weights(k, j, i) == 0) x(k, j, i) = 0;
  }
};

template <class T>
struct Maximum {
  Span<T> to;
  Span<const T> other;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const {
    const T a = to(k, j, i), b = other(k, j, i);
    to(k, j, i) = a < b ? b : a;
  }
};

/// x = numerator / max(x, least), and zero where x is not above `nothing`.
template <class T>
struct Invert {
  Span<T> x;
  Span<const T> numerator;
  T least, nothing;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const {
    const T value = x(k, j, i), inverse = numerator(k, j, i) / (value < least ? least : value);
    x(k, j, i) = value > nothing ? inverse : T{0};
  }
};

/// Makes a mask of zeros and ones.
template <class T>
struct Binarize {
  Span<T> x;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const { x(k, j, i) = x(k, j, i) == 0 ? T{0} : T{1}; }
};

template <class T>
struct Constrain {
  Span<T> x;
  Span<const T> mask;
  Bounds<T> bounds;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const {
    const T value = bounds(x(k, j, i));
    x(k, j, i) = mask(k, j, i) == 0 ? T{0} : value;
  }
};

/// The sum, the sum of squares and the range.
template <class T>
struct Moments {
  Span<const T> x;

  VOXRAY_HD Tally operator()(Index k, Index j, Index i) const {
    const double value = x(k, j, i);
    return {value, value * value, value, value};
  }
};

/// The weighted <x, y> and <x, x>.
template <class T>
struct Products {
  Span<const T> x, y, weights;

  VOXRAY_HD Tally operator()(Index k, Index j, Index i) const {
    const double value = x(k, j, i), weighted = value * weights(k, j, i);
    return {weighted * y(k, j, i), weighted * value};
  }
};

/// Counts the elements that are not finite or are below `least`. The tally's `low` is the position of the first.
template <class T>
struct FindInvalid {
  Span<const T> x;
  T least;

  VOXRAY_HD Tally operator()(Index k, Index j, Index i) const {
    const T value = x(k, j, i);
    if (value >= least && std::fabs(value) < static_cast<T>(HUGE_VAL)) return {};
    return {1, 0, static_cast<double>((k * x.rows + j) * x.columns + i)};
  }
};

/// What every solver's step on the rays starts from. Each turns Ax into what is back-projected next, and sums the
/// weighted squares of y - Ax.
template <class T>
struct Fit {
  Span<T> projected;
  Span<const T> data, weights;

  VOXRAY_HD Tally misfit(T difference, Index k, Index j, Index i) const {
    return {static_cast<double>(difference) * (difference * weights(k, j, i))};
  }
};

/// SIRT and SART: the residual times each ray's gain.
template <class T>
struct ScaledResidual {
  Fit<T> fit;
  Span<const T> gain;

  VOXRAY_HD Tally operator()(Index k, Index j, Index i) const {
    const T difference = fit.data(k, j, i) - fit.projected(k, j, i);
    fit.projected(k, j, i) = difference * gain(k, j, i);
    return fit.misfit(difference, k, j, i);
  }
};

/// MLEM: (y + background) / (Ax + background) - 1, weighted.
template <class T>
struct RelativeResidual {
  Fit<T> fit;
  T background;  ///< Positive.

  VOXRAY_HD Tally operator()(Index k, Index j, Index i) const {
    const T y = fit.data(k, j, i), estimate = fit.projected(k, j, i);
    const T ratio = ((y < -background ? -background : y) - estimate) / (std::fabs(estimate) + background);
    fit.projected(k, j, i) = ratio * fit.weights(k, j, i);
    return fit.misfit(y - estimate, k, j, i);
  }
};

/// TV: moves the data's dual variable part of the way to the weighted residual.
template <class T>
struct RelaxResidual {
  Fit<T> fit;
  Span<T> dual;
  T part;

  VOXRAY_HD Tally operator()(Index k, Index j, Index i) const {
    const T difference = fit.data(k, j, i) - fit.projected(k, j, i);
    dual(k, j, i) += part * (difference * fit.weights(k, j, i) - dual(k, j, i));
    return fit.misfit(difference, k, j, i);
  }
};

/// TV: the misfit with each ray counted by the size of its value too, and the sum of those counts.
template <class T>
struct MisfitInShadow {
  Fit<T> fit;

  VOXRAY_HD Tally operator()(Index k, Index j, Index i) const {
    const double y = fit.data(k, j, i), difference = y - fit.projected(k, j, i);
    const double counts = std::fabs(y) * fit.weights(k, j, i);
    return {counts * difference * difference, counts};
  }
};

/// x += (constant + proportional * x) * step * correction, within bounds. A voxel whose step is zero stays as it is.
template <class T>
struct Correct {
  Span<T> x;
  Span<const T> step, correction;
  T constant, proportional;
  Bounds<T> bounds;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const {
    const T old = x(k, j, i), size = step(k, j, i);
    const T next = bounds(old + (constant + proportional * old) * (size * correction(k, j, i)));
    x(k, j, i) = size == 0 ? old : next;
  }
};

/// The part of a direction that a step of `reach` along it can follow within the bounds.
template <class T>
struct Feasible {
  Span<const T> x, mask;
  Bounds<T> bounds;
  T per_reach;

  VOXRAY_HD T operator()(T direction, Index k, Index j, Index i) const {
    const T at = x(k, j, i);
    return Bounds<T>{(bounds.lower - at) * per_reach, (bounds.upper - at) * per_reach}(direction)*mask(k, j, i);
  }
};

/// CGLS: the descent that the bounds allow, times the whole descent.
template <class T>
struct FeasibleDescent {
  Feasible<T> feasible;
  Span<const T> descent;

  VOXRAY_HD Tally operator()(Index k, Index j, Index i) const {
    const T value = descent(k, j, i);
    return {static_cast<double>(feasible(value, k, j, i)) * value};
  }
};

/// CGLS: the next direction.
template <class T>
struct Conjugate {
  Feasible<T> feasible;
  Span<const T> descent;
  Span<T> direction;
  T momentum;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const {
    direction(k, j, i) = feasible(descent(k, j, i) + momentum * direction(k, j, i), k, j, i);
  }
};

/// A value for each axis.
template <class T>
struct AxisValues {
  T z, y, x;
};

/// The next voxel along each axis, or the same where there is none.
template <class T>
VOXRAY_HD AxisValues<T> next_to(const Span<const T>& volume, Index k, Index j, Index i) {
  const T here = volume(k, j, i);
  return {volume(k + (k + 1 < volume.images), j, i), volume(k, j + (j + 1 < volume.rows), i),
          i + 1 < volume.columns ? volume(k, j, i + 1) : here};
}

/// The differences from a voxel to the next.
template <class T>
struct Gradient {
  Span<const T> volume;
  AxisValues<T> per;  ///< The inverse of the voxel's sides.

  VOXRAY_HD AxisValues<T> operator()(Index k, Index j, Index i) const {
    const T here = volume(k, j, i);
    const AxisValues<T> next = next_to(volume, k, j, i);
    return {per.z * (next.z - here), per.y * (next.y - here), per.x * (next.x - here)};
  }
};

/// TV: the sums of the gradient's square and of the volume's absolute value.
template <class T>
struct Variation {
  Gradient<T> gradient;

  VOXRAY_HD Tally operator()(Index k, Index j, Index i) const {
    const auto parts = gradient(k, j, i);
    const double z = parts.z, y = parts.y, x = parts.x;
    return {z * z + y * y + x * x, std::fabs(gradient.volume(k, j, i))};
  }
};

/// A vector at each voxel, in the places of the gradient's parts.
template <class T>
struct Field {
  Span<T> z, y, x;

  /// The parts that lie between a voxel and the ones before it.
  VOXRAY_HD AxisValues<T> before(Index k, Index j, Index i) const {
    return {k > 0 ? z(k - 1, j, i) : T{0}, j > 0 ? y(k, j - 1, i) : T{0}, i > 0 ? x(k, j, i - 1) : T{0}};
  }
};

/// TV: field += step * gradient.
template <class T>
struct AscendField {
  Field<T> field;
  Gradient<T> gradient;
  T step;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const {
    const auto rise = gradient(k, j, i);
    field.z(k, j, i) += step * rise.z;
    field.y(k, j, i) += step * rise.y;
    field.x(k, j, i) += step * rise.x;
  }
};

/// TV: each part of the field belongs to the voxel that it points to. `shrink` gets the factor that brings what a
/// voxel's parts have over `spared` within a radius.
template <class T>
struct MeasureField {
  Field<T> field;
  Span<T> shrink;
  T spared, per_radius;

  /// Counted in radii, the squares stay in range at any scale of data.
  VOXRAY_HD T square(T inward) const {
    const T excess = (inward > spared ? inward - spared : T{0}) * per_radius;
    return excess * excess;
  }

  VOXRAY_HD void operator()(Index k, Index j, Index i) const {
    const auto before = field.before(k, j, i);
    const T sum = square(before.z) + square(before.y) + square(before.x) + square(-field.z(k, j, i)) +
                  square(-field.y(k, j, i)) + square(-field.x(k, j, i));
    shrink(k, j, i) = sum > 1 ? 1 / std::sqrt(sum) : T{1};
  }
};

/// TV: applies the factors of MeasureField.
template <class T>
struct ShrinkField {
  Field<T> field;
  Span<const T> shrink;
  T spared;

  VOXRAY_HD void apply(T& part, T here, T next) const {
    const T kept = Bounds<T>{-spared, spared}(part);
    part = kept + (part - kept) * (part > 0 ? next : here);
  }

  VOXRAY_HD void operator()(Index k, Index j, Index i) const {
    const T here = shrink(k, j, i);
    const AxisValues<T> next = next_to(shrink, k, j, i);
    apply(field.z(k, j, i), here, next.z);
    apply(field.y(k, j, i), here, next.y);
    apply(field.x(k, j, i), here, next.x);
  }
};

/// TV: a step along `ahead` (the back-projected dual) plus the field's divergence, and then towards zero if that ends
/// below it. `ahead` gets the point twice as far.
template <class T>
struct DescendVolume {
  Field<T> field;
  AxisValues<T> per;
  Span<T> x, ahead;
  Span<const T> curvature, mask;
  T data_step, field_share, negative_weight;
  Bounds<T> bounds;

  VOXRAY_HD void operator()(Index k, Index j, Index i) const {
    const auto before = field.before(k, j, i);
    const T divergence = per.z * (field.z(k, j, i) - before.z) + per.y * (field.y(k, j, i) - before.y) +
                         per.x * (field.x(k, j, i) - before.x);
    const T old = x(k, j, i), step = 1 / (data_step * curvature(k, j, i) + field_share);
    const T moved = old + step * (ahead(k, j, i) + divergence);
    const T next = bounds(moved - Bounds<T>{-step * negative_weight, 0}(moved)) * mask(k, j, i);
    x(k, j, i) = next;
    ahead(k, j, i) = 2 * next - old;
  }
};

template <template <class> class... Functors>
using ForBothReals = FunctorList<Functors<float>..., Functors<double>...>;

inline constexpr ForBothReals<WeighByLength, AddScaled, Multiply, Blank, Maximum, Invert, Binarize, Constrain, Correct,
                              Conjugate, AscendField, MeasureField, ShrinkField, DescendVolume>
    vector_maps;
inline constexpr ForBothReals<Moments, Products, FindInvalid, ScaledResidual, RelativeResidual, RelaxResidual,
                              MisfitInShadow, FeasibleDescent, Variation>
    vector_reductions;

}  // namespace voxray
