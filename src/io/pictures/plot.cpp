#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "io/pictures/canvas.hpp"
#include "io/pictures/pictures.hpp"

namespace voxray {
namespace {

constexpr Index left = 100, top = 56, width = 680, height = 400;

bool has_logarithm(double residual) { return residual > 0 && std::isfinite(residual); }

/// The least of 1, 2, 5, 10, 20, ... that cuts `span` into no more than eight.
Index tick_step(Index span) {
  for (Index power = 1;; power *= 10)
    for (const Index step : {power, 2 * power, 5 * power})
      if (span <= 8 * step) return step;
}

/// The exponents of the powers of ten that enclose the residuals.
Range decades_of(std::span<const double> residuals) {
  std::vector<double> logarithms;
  for (const double residual : residuals)
    if (has_logarithm(residual)) logarithms.push_back(std::log10(residual));
  if (logarithms.empty()) return {-1, 0};
  const auto high = static_cast<Index>(std::ceil(std::ranges::max(logarithms)));
  return {std::min(static_cast<Index>(std::floor(std::ranges::min(logarithms))), high - 1), high};
}

}  // namespace

void write_residual_plot(const Path& file, std::span<const double> residuals, const std::string& title) {
  const Index n = std::ssize(residuals);
  const Range decades = decades_of(residuals);
  const auto x_of = [&](Index iteration) {
    return left + width * static_cast<double>(iteration) / std::max<Index>(n, 1);
  };
  const auto y_of = [&](double exponent) { return top + height * (decades.end - exponent) / decades.size(); };

  Canvas canvas(left + std::max(width, text_width(title)) + 3 * margin, top + height + 3 * line_height);
  canvas.text(left, margin, title);
  for (Index decade = decades.end; decade >= decades.begin; decade -= tick_step(decades.size()))
    for (const int factor : {1, 2, 5}) {
      if (factor > 1 && (decades.size() > 3 || decade == decades.end)) break;
      const Index y = std::lround(y_of(decade + std::log10(factor)));
      const std::string label = fmt::format("{:.1g}", factor * std::pow(10.0, decade));
      canvas.fill(left, y, width, 1, faint);
      canvas.text(left - text_width(label) - margin / 2, y - 7, label);
    }
  for (Index iteration = 0; iteration <= n; iteration += tick_step(n)) {
    const Index x = std::lround(x_of(iteration));
    const std::string label = std::to_string(iteration);
    canvas.fill(x, top, 1, height, faint);
    canvas.text(x - text_width(label) / 2, top + height + margin / 2, label);
  }
  canvas.text(left + (width - text_width("iteration")) / 2, top + height + margin + line_height, "iteration");

  for (Index i = 0; i < n; ++i) {
    if (!has_logarithm(residuals[i])) continue;
    const double x = x_of(i + 1), y = y_of(std::log10(residuals[i]));
    if (i > 0 && has_logarithm(residuals[i - 1]))
      canvas.line(x_of(i), y_of(std::log10(residuals[i - 1])), x, y, accent);
    if (n <= 50) canvas.fill(std::lround(x) - 3, std::lround(y) - 3, 6, 6, accent);
  }
  canvas.save(file);
}

}  // namespace voxray
