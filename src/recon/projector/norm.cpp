// Lanczos iteration on A'A. A cone's largest eigenvalues lie close together, which stalls the power method.
#include "recon/projector/norm.hpp"

#include <utility>

#include "recon/projector/workspace.hpp"

namespace voxray {
namespace {

constexpr Index most_steps = 60;
constexpr double tolerance = 2e-6;

struct Row {
  double diagonal, before;
};

/// Of a symmetric tridiagonal matrix, by bisection: above it, every pivot of (matrix - value) is negative.
double largest_eigenvalue(const std::vector<Row>& rows) {
  double low = 0, high = 0;
  for (const Row& row : rows) high += row.diagonal + 2 * row.before;
  for (int step = 0; step < 60; ++step) {
    const double value = (low + high) / 2;
    double pivot = -1;
    for (const Row& row : rows)
      if (pivot < 0) pivot = row.diagonal - value - row.before * row.before / pivot;
    (pivot < 0 ? high : low) = value;
  }
  return high;
}

}  // namespace

double largest_singular_value(const Scene& scene, ProjectorOptions options, const Execution& execution) {
  options.adjoint = Adjoint::exact;
  Watch watch(execution.monitor, "");
  Workspace space(scene, options, DType::float32, {.volumes = 3, .projections = 1}, execution, {}, watch);
  Queue& queue = space.queue();
  // No entry of A is negative, so a constant volume is close to the answer.
  Array current = space.volume(1 / std::sqrt(static_cast<double>(count(scene.volume)))), last = space.volume(0);
  const Array next = space.volume(), views = space.projections();
  std::vector<Row> rows;
  double eigenvalue = 0, length = 0;
  while (std::ssize(rows) < most_steps) {
    space.project(current, space.all_views(), views);
    rows.push_back({space.moments(views).second_sum, length});
    const double before = std::exchange(eigenvalue, largest_eigenvalue(rows));
    if (eigenvalue - before <= tolerance * eigenvalue) break;
    space.backproject(views, space.all_views(), next);
    add_to(queue, next, -rows.back().diagonal, current);
    add_to(queue, next, -length, last);
    length = std::sqrt(space.moments(next).second_sum);
    if (length <= tolerance * eigenvalue) break;
    fill(queue, last, 0);
    add_to(queue, last, 1 / length, next);
    std::swap(current, last);
  }
  return std::sqrt(eigenvalue);
}

}  // namespace voxray
