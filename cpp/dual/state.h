// A problem's current point, with what follows from it.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "dual/problem.h"

namespace widemargin {

inline constexpr double kInfinite = std::numeric_limits<double>::infinity();

// Per group, the lowest gradient among variables that can rise and the highest among those that
// can fall.
struct Extremes {
  double lowest[kGroups] = {kInfinite, kInfinite};
  double highest[kGroups] = {-kInfinite, -kInfinite};

  double violation() const {
    return std::max({highest[0] - lowest[0], highest[1] - lowest[1], 0.0});
  }

  double middle(int group) const {
    const double low = lowest[group], high = highest[group];
    if (low == kInfinite) return high == -kInfinite ? 0 : high;
    return high == -kInfinite ? low : low / 2 + high / 2;
  }
};

class State {
 public:
  // The gradient begins as the linear term: the caller adds the rest.
  State(const Problem& problem, Solution& storage)
      : problem(problem), beta(storage.beta), gradient(storage.gradient), flags_(problem.size()) {
    std::ranges::copy(problem.linear, gradient.begin());
    for (Index i = 0; i < size(); ++i) set(i, problem.start[i]);
  }

  Index size() const { return static_cast<Index>(problem.size()); }
  int group(Index i) const { return flags_[i] >> 2; }
  bool is_free(Index i) const { return (flags_[i] & 3) == 3; }
  Index free_count() const { return free_count_; }

  // The gradient, or the infinity that loses every comparison if the move is not allowed.
  double rise_key(Index i) const { return gradient[i] + kBan[flags_[i] & 1]; }
  double fall_key(Index i) const { return gradient[i] - kBan[flags_[i] >> 1 & 1]; }

  void set(Index i, double value) {
    free_count_ -= is_free(i);
    beta[i] = value;
    flags_[i] =
        (value < problem.upper[i]) | (value > problem.lower[i]) << 1 | problem.group_of(i) << 2;
    free_count_ += is_free(i);
  }

  void include(Extremes& extremes, Index i) const {
    const int g = group(i);
    if (rise_key(i) < extremes.lowest[g]) [[unlikely]]
      extremes.lowest[g] = gradient[i];
    if (fall_key(i) > extremes.highest[g]) [[unlikely]]
      extremes.highest[g] = gradient[i];
  }

  Extremes extremes() const {
    Extremes extremes;
    for (Index i = 0; i < size(); ++i) include(extremes, i);
    return extremes;
  }

  const Problem& problem;
  const std::span<double> beta;  // change it through set()
  const std::span<double> gradient;

 private:
  static constexpr double kBan[2] = {kInfinite, 0};

  std::vector<std::uint8_t> flags_;  // bit 0: can rise; bit 1: can fall; bit 2: the group
  Index free_count_ = 0;
};

}  // namespace widemargin
