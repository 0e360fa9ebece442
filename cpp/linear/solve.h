// Solves a batch of linear problems over one set of points.
#pragma once

#include <atomic>
#include <span>

#include "linear/problem.h"
#include "support/team.h"

namespace widemargin {

// Each problem has a solution per penalty, and raises its entry of `progress` from 0 to 1.
void solve_linear_batch(const LinearObjective& objective, const Points& points,
                        std::span<const LinearProblem> problems, const LinearSettings& settings,
                        Team& team, std::span<LinearSolution> solutions,
                        std::span<std::atomic<double>> progress);

}  // namespace widemargin
