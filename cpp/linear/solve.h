// Solves a batch of linear problems over one set of points.
#pragma once

#include <span>

#include "linear/problem.h"
#include "support/team.h"
#include "support/watch.h"

namespace widemargin {

// Each problem has a solution per penalty.
void solve_linear_batch(const LinearObjective& objective, const Points& points,
                        std::span<const LinearProblem> problems, const LinearSettings& settings,
                        Team& team, std::span<LinearSolution> solutions, Watch& watch);

}  // namespace widemargin
