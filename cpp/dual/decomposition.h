// Solves one problem in rounds: choose a working set, optimise it, update the gradient.
#pragma once

#include <atomic>

#include "dual/batch.h"
#include "dual/problem.h"

namespace widemargin {

// Whether a solve should begin with kernel values in floats.
bool suits_floats(const Problem& problem, const Settings& settings);

void solve_by_decomposition(const Problem& problem, Workshop& workshop, Solution& solution,
                            std::atomic<double>& progress);

}  // namespace widemargin
