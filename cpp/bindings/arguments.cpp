#include "bindings/arguments.h"

#include <algorithm>
#include <limits>

namespace widemargin {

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
  for (std::size_t row = 0; row < count; ++row) {
    const Indices used(points.columns + points.start(row), points.length(row));
    require(
        used.empty() || (used.front() >= 0 && static_cast<std::size_t>(used.back()) < features &&
                         std::ranges::adjacent_find(used, std::greater_equal{}) == used.end()),
        "a sparse matrix has column indices out of range or out of order");
  }
  return points;
}

}  // namespace widemargin
