// Counts a solver's steps, reports its progress, and says when it must stop.
#pragma once

#include <atomic>
#include <chrono>
#include <cmath>
#include <optional>

#include "linear/problem.h"

namespace widemargin {

struct Referee {
  const LinearSettings& settings;
  const std::chrono::steady_clock::time_point began;
  const double tolerance;
  std::atomic<double>* const progress = nullptr;  // rises from `done` by up to `share`
  const double done = 0, share = 0;
  std::int64_t steps = 0;

  // Counts another step, unless it returns why there may be none.
  std::optional<Stop> refuses_step() {
    if (steps >= settings.max_steps) return Stop::kIterationLimit;
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began;
    if (steps > 0 && spent.count() > settings.seconds) return Stop::kTimeLimit;
    ++steps;
    return std::nullopt;
  }

  // The error falls by about the same factor in each step, so its logarithm measures progress.
  void report(double error) const {
    if (progress == nullptr || !(error < 1)) return;
    const double reached = error > tolerance ? std::log(error) / std::log(tolerance) : 1;
    *progress = std::max(progress->load(), done + share * reached);
  }
};

}  // namespace widemargin
