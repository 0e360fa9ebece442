// Sequential minimal optimisation on a subproblem. Part of ops.cpp.
//
// Pairs are chosen by second-order information (Fan, Chen and Lin, JMLR 2005).
#pragma once

#include "simd/ops.h"
#include "simd/vec.h"

namespace widemargin {
namespace {

template <class T>
class Smo {
 public:
  explicit Smo(const Subproblem<T>& problem)
      : p_(problem), rise_ban_(problem.scratch), fall_ban_(problem.scratch + problem.size) {
    for (int i = 0; i < p_.size; ++i) update_bans(i);
  }

  Descent run(double tolerance, std::int64_t max_steps) {
    Move last{0, 0, 0};
    for (std::int64_t steps = 0;; ++steps) {
      Extremes worst = apply_and_scan(last, 0, p_.split);
      if (p_.split < p_.size) {
        const Extremes second = apply_and_scan(last, p_.split, p_.size);
        if (second.violation > worst.violation) worst = second;
      }
      if (!(worst.violation > tolerance)) return {steps, true, false};
      if (steps == max_steps) return {steps, false, false};

      const int i = worst.riser, j = best_partner(i);
      const double room = lesser(p_.upper[i] - p_.beta[i], p_.beta[j] - p_.lower[j]);
      const double curvature =
          static_cast<double>(p_.diagonal[i]) + p_.diagonal[j] - 2.0 * row(i)[j];
      const double slope = static_cast<double>(p_.gradient[j]) - p_.gradient[i];
      const double step = curvature > 0 ? lesser(slope / curvature, room) : room;
      if (!(step < kInfinity<double>)) return {steps, false, true};
      const bool rose = shift(i, step, p_.upper[i]), fell = shift(j, -step, p_.lower[j]);
      if (!rose && !fell) return {steps, false, false};  // the step is lost in rounding
      last = {i, j, static_cast<T>(step)};
    }
  }

 private:
  struct Move {
    int riser, faller;
    T step;
  };

  struct Extremes {
    int riser;
    T violation;
  };

  // Tracks, lane by lane, the greatest value offered and where it was first seen.
  struct Leader {
    Vec<T> value = splat(-kInfinity<T>), place = {};

    WM_INLINE void offer(Vec<T> candidate, Vec<T> where) {
      place = candidate > value ? where : place;
      value = greater(candidate, value);
    }

    WM_INLINE int first_place() const {
      return static_cast<int>(least_of(value == greatest_of(value) ? place : splat(kInfinity<T>)));
    }
  };

  const T* row(int i) const { return p_.matrix + i * p_.stride; }

  // Subtracting an infinite ban hides a variable from a search without a branch.
  void update_bans(int i) {
    rise_ban_[i] = p_.beta[i] < p_.upper[i] ? 0 : -kInfinity<T>;
    fall_ban_[i] = p_.beta[i] > p_.lower[i] ? 0 : -kInfinity<T>;
  }

  // Lands exactly on `bound` if only rounding would keep the variable off it.
  bool shift(int i, double step, double bound) {
    const double before = p_.beta[i], after = before + step;
    const double rounding = 0x1p-50 * (__builtin_fabs(before) + __builtin_fabs(step));
    p_.beta[i] = __builtin_fabs(bound - after) <= rounding ? bound : after;
    update_bans(i);
    return p_.beta[i] != before;
  }

  // One pass both applies the last move to the gradient and finds the next variable to raise.
  Extremes apply_and_scan(const Move& move, int begin, int end) {
    const T *up = row(move.riser), *down = row(move.faller);
    const T *rise_ban = rise_ban_, *fall_ban = fall_ban_;
    T* const gradient = p_.gradient;
    const Vec<T> step = splat(move.step);
    Leader riser;
    Vec<T> highest = splat(-kInfinity<T>), where = lane_numbers<T>() + static_cast<T>(begin);
    for (int k = begin; k < end; k += kWidth<T>, where += static_cast<T>(kWidth<T>)) {
      const Vec<T> updated = mul_add(load(up + k) - load(down + k), step, load(gradient + k));
      store(gradient + k, updated);
      riser.offer(load(rise_ban + k) - updated, where);
      highest = greater(load(fall_ban + k) + updated, highest);
    }
    return {riser.first_place(), greatest_of(highest) + greatest_of(riser.value)};
  }

  // The variable whose fall, paired with the rise of `i`, gains most.
  int best_partner(int i) const {
    const int begin = i < p_.split ? 0 : p_.split, end = i < p_.split ? p_.split : p_.size;
    const T* const kernel = row(i);
    const Vec<T> flat = splat<T>(sizeof(T) == 4 ? 1e-20 : 1e-200);
    Leader partner;
    Vec<T> where = lane_numbers<T>() + static_cast<T>(begin);
    for (int k = begin; k < end; k += kWidth<T>, where += static_cast<T>(kWidth<T>)) {
      const Vec<T> slope = load(fall_ban_ + k) + (load(p_.gradient + k) - p_.gradient[i]);
      const Vec<T> curvature =
          mul_add(load(kernel + k), splat<T>(-2), load(p_.diagonal + k) + p_.diagonal[i]);
      partner.offer(slope * magnitude(slope) / greater(curvature, flat), where);
    }
    return partner.first_place();
  }

  const Subproblem<T> p_;
  T* const rise_ban_;
  T* const fall_ban_;
};

}  // namespace
}  // namespace widemargin
