#include "oblique/node.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace widemargin {

Node::Node(const Sample& sample, Indices rows, const Criterion& criterion) : criterion(criterion) {
  std::vector<Index> place(sample.classes, -1);
  double all = 0;
  for (const Index row : rows) all += sample.weights[row];
  for (const Index row : rows) {
    Index& label = place[sample.labels[row]];
    if (label < 0) {
      label = static_cast<Index>(totals.size());
      totals.push_back(0);
    }
    labels.push_back(label);
    weights.push_back(sample.weights[row] / all);
    totals[label] += weights.back();
  }
  std::vector<double> values(size()), ranked;
  for (Index feature = 0; feature < static_cast<Index>(sample.points.features); ++feature) {
    std::ranges::transform(rows, values.begin(), [&](Index row) {
      return sample.points.with_row(row, [&](const auto* x) -> double { return x[feature]; });
    });
    if (std::ranges::count(values, values[0]) == std::ssize(values)) continue;
    ranked = values;
    std::ranges::nth_element(ranked, ranked.begin() + size() / 2);
    const double median = ranked[size() / 2];
    double square = 0;
    for (const double value : values) {
      cells_.push_back(value - median);
      square += cells_.back() * cells_.back() / size();
    }
    features.push_back(feature);
    medians.push_back(median);
    spreads.push_back(std::max(std::sqrt(square), 1e-150));
    spread_ += square;
  }
  cells_.insert(cells_.end(), size(), 1.0);
  spread_ = std::sqrt(spread_ / std::max<std::size_t>(features.size(), 1));
}

void Node::evaluate(const Plane& plane, std::vector<double>& outputs) const {
  outputs.assign(size(), 0);
  for (std::size_t k = 0; k < plane.size(); ++k) {
    const Values values = column(k);
    for (std::size_t i = 0; i < size(); ++i) outputs[i] += plane[k] * values[i];
  }
}

double Node::cost(const Plane& plane, Values outputs) const {
  constexpr double kWorst = std::numeric_limits<double>::infinity();
  const double norm =
      std::sqrt(std::inner_product(plane.begin(), plane.end() - 1, plane.begin(), 0.0));
  if (!(0 < norm && norm < kWorst && std::isfinite(plane.back()))) return kWorst;

  // The classes' weights: below the band, above it, and below and above the plane within it.
  const std::size_t classes = totals.size();
  const double edge = criterion.band * spread_ * norm;
  std::vector<double> zones(4 * classes);
  double nearest = kWorst;
  for (std::size_t i = 0; i < size(); ++i) {
    const double size = std::abs(outputs[i]);
    zones[((outputs[i] > 0) + 2 * (size < edge)) * classes + labels[i]] += weights[i];
    nearest = std::min(nearest, size);
  }
  double *const clear_above = &zones[classes], *const clear = &zones[0],
                *const above = &zones[3 * classes];
  for (std::size_t c = 0; c < classes; ++c) clear[c] += clear_above[c], above[c] += clear_above[c];
  const auto sum = [&](const double* zone) { return std::accumulate(zone, zone + classes, 0.0); };
  double score = twoing(above, sum(above));
  if (criterion.band > 0) {
    score = std::sqrt(score / (sum(above) * (1 - sum(above)))) *
            contrast(clear_above, sum(clear_above), clear, sum(clear));
  }
  if (!(score > 0)) return kWorst;
  const double share = criterion.margin_weight;
  return (1 - share) / score + (share > 0 ? share * spread_ / size() * norm / nearest : 0);
}

}  // namespace widemargin
