// The problem of a linear machine, and its answer.
#pragma once

#include <cstdint>
#include <span>

#include "dual/problem.h"

namespace widemargin {

// Minimise penalty(w) + C Σ weight · loss(target - w · row), where the penalty is ‖w‖²/2 or ‖w‖₁
// and each row ends in a constant feature. Every loss is a maximum over a dual variable α, so any
// pair (w, α) bounds the optimum from both sides. The difference is the *duality gap*.
struct LinearObjective {
  enum class Kind { kMargin, kTube, kCrammerSinger };

  Kind kind;
  bool squared;  // not for Crammer-Singer
  double epsilon;
  bool l1;          // only with a squared loss
  double constant;  // 0 for no intercept, and infinite for one that is not penalised
  std::size_t outputs;
};

struct LinearProblem {
  Indices rows;
  Values targets;  // outputs by rows: signs, numbers, or 1 at each row's class and else 0
  Values weights;  // positive
};

struct LinearSettings {
  Values penalties;  // ascending values of C, each solved from the answer before
  // Of the duality gap, as a share of the objective. With a free intercept it is, as for the kernel
  // machines, of the largest violation of the KKT conditions.
  double tolerance;
  std::int64_t max_steps;  // for each C
};

struct LinearSolution {
  std::span<double> hyperplanes;  // the caller's memory: for each output, weights and intercept
  std::span<double> beta;         // likewise, or empty: C · weight · α
  double objective = 0;
  double gap = 0;
  std::int64_t steps = 0;
  Stop stop = Stop::kConverged;
};

}  // namespace widemargin
