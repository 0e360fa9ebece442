#include "bindings/arguments.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace widemargin {
namespace {

// Columns may fail to rise only where a row begins. Counting such places needs no branch.
bool has_sound_columns(const Points& points) {
  const Indices columns(points.columns, points.start(points.count));
  const auto width = static_cast<std::uint32_t>(points.features);
  std::uint32_t strays = 0;
  for (const Index column : columns) strays |= static_cast<std::uint32_t>(column) >= width;
  std::size_t drops = 0;
  constexpr std::size_t kBlock = 1 << 16;  // a narrow count fills the vectors better
  for (std::size_t begin = 1; begin < columns.size(); begin += kBlock) {
    const std::size_t end = std::min(columns.size(), begin + kBlock);
    std::uint32_t own = 0;
    for (std::size_t k = begin; k < end; ++k) own += columns[k] <= columns[k - 1];
    drops += own;
  }
  for (std::size_t row = 1; row < points.count; ++row) {
    const std::size_t first = points.start(row);
    if (first > 0 && points.length(row) > 0) drops -= columns[first] <= columns[first - 1];
  }
  return strays == 0 && drops == 0;
}

}  // namespace

Points to_points(const PointsArgument& argument) {
  const auto& [values, count, features, starts, columns] = argument;
  constexpr std::size_t kMost = std::numeric_limits<Index>::max();
  require(count <= kMost && features <= kMost, "a matrix may have 2**31 - 1 rows and columns");
  Points points{count, features, values.data(), values.dtype() == nb::dtype<float>()};
  require(points.single || values.dtype() == nb::dtype<double>(), "values must be floats");
  if (!starts) {
    require(values.size() == count * features, "a dense matrix has the wrong size");
    return points;
  }
  const auto offsets = view(starts);
  require(
      offsets.size() == count + 1 && offsets[0] == 0 && std::ranges::is_sorted(offsets) &&
          static_cast<std::size_t>(offsets.back()) <= std::min(values.size(), view(columns).size()),
      "a sparse matrix has broken row pointers");
  points.starts = offsets.data();
  points.columns = view(columns).data();
  require(has_sound_columns(points),
          "a sparse matrix has column indices out of range or out of order");
  return points;
}

Kernel to_kernel(const KernelArgument& argument, const Points& points) {
  const auto& [name, gamma, coef0, degree, origin] = argument;
  constexpr const char* kNames[] = {"linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed"};
  const auto found = std::ranges::find(kNames, name);
  require(found != std::end(kNames), "unknown kernel");
  require(gamma >= 0 && degree >= 0, "gamma and degree may not be negative");
  require(!origin || (!points.sparse() && origin->size() == points.features), "wrong origin");
  return {static_cast<KernelKind>(found - kNames), gamma, coef0, degree, view(origin)};
}

Indices to_labels(const Array<const Index>& labels, std::size_t rows, std::size_t classes) {
  const auto known = [&](Index label) { return static_cast<std::size_t>(label) < classes; };
  require(
      rows > 0 && classes > 1 && labels.size() == rows && std::ranges::all_of(view(labels), known),
      "the labels do not match the rows and classes");
  return view(labels);
}

Values to_weights(const Reals& weights, std::size_t rows) {
  const auto counts = [](double weight) { return 0 < weight && std::isfinite(weight); };
  require(weights.size() == rows && std::ranges::all_of(view(weights), counts),
          "each row needs a finite weight above 0");
  return view(weights);
}

}  // namespace widemargin
