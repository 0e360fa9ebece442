// The multipliers of the group sums, from which intercepts follow.
#pragma once

#include <algorithm>
#include <cmath>

#include "dual/state.h"

namespace widemargin {

// The mean gradient of the group's free variables or, if it has none, the middle of the interval
// of optimal values. A variable that only rounding keeps off its bound does not count as free: it
// would pick one end of that interval by chance.
inline double multiplier(const State& state, int group) {
  const Problem& problem = state.problem;
  double largest = 0;
  for (const double beta : state.beta) largest = std::max(largest, std::abs(beta));
  Extremes extremes;
  double first = 0, deviations = 0, count = 0;
  for (Index i = 0; i < state.size(); ++i) {
    if (state.group(i) != group) continue;
    const double crumb = 1e-12 * std::min(largest, problem.upper[i] - problem.lower[i]);
    const bool rises = state.beta[i] < problem.upper[i] - crumb;
    const bool falls = state.beta[i] > problem.lower[i] + crumb;
    const double gradient = state.gradient[i];
    if (rises) extremes.lowest[group] = std::min(extremes.lowest[group], gradient);
    if (falls) extremes.highest[group] = std::max(extremes.highest[group], gradient);
    if (rises && falls) {
      if (count++ == 0) first = gradient;
      deviations += gradient - first;
    }
  }
  return count > 0 ? first + deviations / count : extremes.middle(group);
}

}  // namespace widemargin
