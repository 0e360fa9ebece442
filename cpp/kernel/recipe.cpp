#include "kernel/recipe.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

namespace widemargin {
namespace {

constexpr std::size_t kSampleRows = 128;

// From this width on, |a|² + |b|² - 2ab halves the arithmetic of a squared distance.
constexpr std::size_t kWideFeatures = 8;

// That form cancels: these are the largest norms, in units of the kernel's width, at which it is
// used. The first applies to a sample of the rows in floats, the second to every row in doubles.
constexpr double kTameSampledNorm = 30;
constexpr double kTameLargestNorm = 1e3;

struct Spread {
  std::vector<double> mean;
  double farthest = 0;  // the largest squared distance from the mean
};

// Any origin amid the points keeps floats accurate, so a sample will do.
Spread sample_spread(const Points& points) {
  const std::size_t size = std::min(points.count, kSampleRows);
  Spread spread{std::vector<double>(points.features)};
  const auto for_each_row = [&](auto visit) {
    for (std::size_t k = 0; k < size; ++k) points.with_row(k * points.count / size, visit);
  };
  const double share = 1.0 / std::max<std::size_t>(size, 1);
  for_each_row([&](const auto* row) {
    for (std::size_t f = 0; f < points.features; ++f) spread.mean[f] += row[f] * share;
  });
  for_each_row([&](const auto* row) {
    double square = 0;
    for (std::size_t f = 0; f < points.features; ++f)
      square += std::pow(row[f] - spread.mean[f], 2);
    spread.farthest = std::max(spread.farthest, square);
  });
  return spread;
}

double largest_norm(const Points& points, bool absolute) {
  double largest = 0;
  for (std::size_t i = 0; i < points.count; ++i) {
    double norm = 0;
    points.with_row(i, [&](const auto* row) {
      for (const double x : std::span(row, points.length(i)))
        norm += absolute ? std::abs(x) : x * x;
    });
    largest = std::max(largest, norm);
  }
  return largest;
}

template <class T>
void plan_product_kernel(Recipe<T>& recipe, const Kernel& kernel) {
  const Link link = kernel.kind == KernelKind::kLinear       ? Link::kIdentity
                    : kernel.kind == KernelKind::kPolynomial ? Link::kPower
                                                             : Link::kTanh;
  double gain = link == Link::kIdentity ? 1 : kernel.gamma;
  if (sizeof(T) == sizeof(float)) recipe.stretch = std::sqrt(std::exchange(gain, 1));
  recipe.formula = {Metric::kProduct, link, static_cast<T>(gain), static_cast<T>(kernel.coef0),
                    kernel.degree};
  recipe.origin.assign(kernel.origin.begin(), kernel.origin.end());
  if (link == Link::kPower) recipe.epsilon *= std::max(kernel.degree, 1);
}

template <class T>
void plan_distance_kernel(Recipe<T>& recipe, const Kernel& kernel, const Points& points) {
  const bool absolute = recipe.absolute_norm = kernel.kind == KernelKind::kLaplacian;
  double gain = kernel.gamma * std::numbers::log2e;
  bool from_norms = points.sparse();
  if (sizeof(T) == sizeof(float)) {
    if (!points.sparse()) {
      Spread spread = sample_spread(points);
      recipe.origin = std::move(spread.mean);
      from_norms = !absolute && points.features >= kWideFeatures &&
                   gain * spread.farthest < kTameSampledNorm;
    }
    recipe.stretch = absolute ? gain : std::sqrt(gain);
    gain = 1;
  } else {
    // Differences of the caller's own numbers are exact however far they lie from the origin.
    from_norms = from_norms && gain * largest_norm(points, absolute) < kTameLargestNorm;
    recipe.needs_norms = from_norms;
  }
  const Metric metric = from_norms ? (absolute ? Metric::kOverlap : Metric::kProduct)
                                   : (absolute ? Metric::kAbsolute : Metric::kSquared);
  recipe.formula = {metric, from_norms ? Link::kDecayFromNorms : Link::kDecay, static_cast<T>(gain),
                    0, 0};
}

}  // namespace

template <class T>
Recipe<T>::Recipe(const Kernel& kernel, const Points& points) {
  const double length = points.mean_length();
  epsilon = std::numeric_limits<T>::epsilon() / 2 * (8 + 2 * std::sqrt(length));
  cycles = (length * (points.sparse() ? 1 : 0.5) + 6) / kPad<T>;
  if (kernel.kind == KernelKind::kRbf || kernel.kind == KernelKind::kLaplacian) {
    plan_distance_kernel(*this, kernel, points);
  } else {
    plan_product_kernel(*this, kernel);
  }
}

template <class T>
double Recipe<T>::scale(double norm) const {
  const double size = formula.gain * norm + std::abs(formula.offset);
  switch (formula.link) {
    case Link::kIdentity:
      return std::sqrt(size);
    case Link::kPower:
      return std::pow(size, formula.degree / 2.0);
    default:
      // Rounding the points moves a squared difference by the root of their size only.
      return std::sqrt(formula.metric == Metric::kSquared ? std::sqrt(1 + size) : 1 + size);
  }
}

template struct Recipe<float>;
template struct Recipe<double>;

}  // namespace widemargin
