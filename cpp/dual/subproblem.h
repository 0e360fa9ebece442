// The working set's own problem, copied out so that its matrix fits the processor's caches.
#pragma once

#include <algorithm>
#include <vector>

#include "dual/gradient.h"
#include "dual/row_cache.h"
#include "dual/state.h"
#include "simd/dispatch.h"
#include "support/buffer.h"

namespace widemargin {

template <class T>
class LocalProblem {
 public:
  Subproblem<T> load(const State& state, Indices members, const Extremes& extremes,
                     RowCache<T>& cache) {
    const Problem& problem = state.problem;
    const int split = lay_out(state, members);
    const std::size_t size = variables_.size();
    // An odd number of cache lines per row spreads a column over all the cache's sets.
    const std::size_t stride = stride_ = (size / kPad<T> | 1) * kPad<T>;
    T* const matrix = matrix_.reserve(size * stride);
    T* const diagonal = vectors_.reserve(4 * size);
    T* const gradient = diagonal + size;
    cache.square_block(points_, matrix, stride);

    for (auto* values : {&lower_, &upper_, &beta_}) values->assign(size, 0);
    for (std::size_t k = 0; k < size; ++k) {
      gradient[k] = 0;
      if (const Index i = variables_[k]; i != kSpare) {
        lower_[k] = problem.lower[i], upper_[k] = problem.upper[i], beta_[k] = state.beta[i];
        // Only differences within a group matter, and they deserve all the bits.
        gradient[k] = static_cast<T>(state.gradient[i] - extremes.middle(state.group(i)));
        matrix[k * stride + k] += static_cast<T>(problem.ridge_of(i));
      }
      diagonal[k] = matrix[k * stride + k];
    }
    return {static_cast<int>(size), split,         stride,       matrix,   diagonal,
            lower_.data(),          upper_.data(), beta_.data(), gradient, gradient + size};
  }

  // Calls visit(variable, new value) for each variable that moved, in ascending order by group.
  template <class Visit>
  void for_each_change(const State& state, Visit visit) const {
    for (std::size_t k = 0; k < variables_.size(); ++k) {
      const Index i = variables_[k];
      if (i != kSpare && beta_[k] != state.beta[i]) visit(i, beta_[k]);
    }
  }

  // Adds the effect of all the changes to the members' own gradient, from the block at hand.
  void update_members(State& state) {
    sums_.assign(variables_.size(), 0);
    for (std::size_t k = 0; k < variables_.size(); ++k) {
      const double change = variables_[k] == kSpare ? 0 : beta_[k] - state.beta[variables_[k]];
      if (change == 0) continue;
      ops_for<T>().add_scaled(change, matrix_.data() + k * stride_, sums_.size(), sums_.data());
    }
    for (std::size_t k = 0; k < variables_.size(); ++k) {
      if (variables_[k] != kSpare) state.gradient[variables_[k]] += sums_[k];
    }
  }

  void release() { matrix_.release(); }

 private:
  static constexpr Index kSpare = -1;

  // Orders the members by group and pads each group. Returns where the second begins.
  int lay_out(const State& state, Indices members) {
    std::vector<Index> sorted(members.begin(), members.end());
    std::ranges::sort(sorted);
    variables_.clear();
    std::size_t split = 0;
    for (int group = 0; group < kGroups; ++group) {
      split = variables_.size();
      for (const Index i : sorted) {
        if (state.group(i) == group) variables_.push_back(i);
      }
      variables_.resize(round_up(variables_.size(), kPad<T>), kSpare);
    }
    points_.clear();
    for (const Index i : variables_)
      points_.push_back(state.problem.rows[i == kSpare ? sorted[0] : i]);
    return static_cast<int>(split);
  }

  std::vector<Index> variables_, points_;
  std::vector<double> lower_, upper_, beta_, sums_;
  std::size_t stride_ = 0;
  Buffer<T> matrix_, vectors_;
};

}  // namespace widemargin
