#include "linear/newton.h"

#include <cmath>
#include <limits>

namespace widemargin {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNarrowing = 0.3;  // of the smoothing, in a round that gained too little
constexpr double kEnoughGain = 0.1;
constexpr double kInner = 0.1;
constexpr double kFirstWidth = 1.5;
constexpr double kLeastWidth = 1e-9;  // as a share of the first
constexpr int kPatience = 12;
constexpr int kMostTrials = 60;

}  // namespace

Newton::Newton(Iterate& iterate, bool stores_hessians)
    : at_(iterate),
      finder_(iterate, stores_hessians),
      moves_(iterate.alpha.size()),
      spare_alpha_(iterate.alpha.size()) {}

void Newton::start() {
  best_objective_ = kInfinity;
  best_w_.clear();
  recentre(at_.loss->ridge() > 0 ? 0 : first_width());
}

Stop Newton::run(Referee& referee) {
  // Residuals and pull are updated step by step, so only fresh ones can confirm the optimum.
  for (int attempt = 0;; ++attempt) {
    const Stop stop = descend(referee);
    at_.recompute_residuals();
    at_.recompute_pull();
    if (at_.standing().error() <= referee.tolerance) return Stop::kConverged;
    const bool may_go_on = stop == Stop::kConverged || stop == Stop::kStalled;
    if (!may_go_on || attempt == 2) {
      fall_back_on_best();
      return may_go_on ? Stop::kStalled : stop;
    }
    respond();
  }
}

// The smoothed objective falls in every step, but the true one need not.
void Newton::fall_back_on_best() {
  if (at_.standing().objective <= best_objective_ || best_w_.empty()) return;
  at_.w = best_w_;
  at_.recompute_residuals();
}

Stop Newton::descend(Referee& referee) {
  const double least_width = kLeastWidth * smoothing_.width;
  double gain = kInfinity, last_row_error = kInfinity, least_error = kInfinity;
  for (int idle = 0; idle < kPatience;) {
    const Standing now = at_.standing();
    if (now.error() <= referee.tolerance) return Stop::kConverged;
    if (!std::isfinite(now.objective)) break;
    if (now.objective < best_objective_) {
      best_objective_ = now.objective;
      best_w_ = at_.w;
    }
    referee.report(now.error());
    if (now.error() < least_error / 2) {
      least_error = now.error();
      idle = 0;
    } else if (!(gain > 1e-14 * now.objective)) {
      ++idle;
    }
    if (const auto stop = referee.refuses_step()) return *stop;

    const bool settled = std::min(gain, now.balance_gap) <= kInner * now.row_gap;
    if (smoothing_.width > 0 && settled && now.row_error > 0.8 * referee.tolerance) {
      const bool is_slow =
          now.row_error > kEnoughGain * last_row_error || std::isinf(last_row_error);
      last_row_error = now.row_error;
      recentre(std::max(smoothing_.width * (is_slow ? kNarrowing : 1), least_width));
    }
    gain = step(std::clamp(std::sqrt(now.error()), 0.01, 0.1));
  }
  return Stop::kStalled;
}

// The corners start out as wide as a typical residual.
double Newton::first_width() const {
  if (at_.objective.kind != LinearObjective::Kind::kTube) return kFirstWidth;
  double sum = 0;
  for (const double residual : at_.residuals) sum += std::abs(residual);
  return std::max(kFirstWidth * sum / at_.count, 1e-200);
}

void Newton::recentre(double width) {
  smoothing_.width = width;
  smoothing_.centres = at_.alpha;
  respond();
}

void Newton::respond() {
  at_.loss->respond(at_.residuals, smoothing_, spare_alpha_);
  at_.swap_alpha(spare_alpha_);
}

// Moves to near the minimum along Newton's direction, and returns about what a whole step promised.
double Newton::step(double accuracy) {
  const Vector gradient = at_.gradient();
  const Vector direction = finder_.find(gradient, scale(), accuracy);
  double first = dot(gradient, direction);
  if (at_.objective.l1) {
    for (std::size_t j = 0; j < direction.size(); ++j) {
      first += std::abs(at_.w[j] + direction[j]) - std::abs(at_.w[j]);
    }
  }
  if (!(first < 0 && std::isfinite(first))) return 0;
  at_.score(direction, moves_);

  // The slope is piecewise linear and rising: Newton's method finds its root, within a bracket.
  double low = 0, high = at_.objective.l1 ? 1 : kInfinity, length = 1;
  for (int trial = 1;; ++trial) {
    const Slope slope = slope_at(length, direction);
    if (0.1 * first <= slope.value && slope.value <= -1e-3 * first) break;
    (slope.value < 0 ? low : high) = length;
    if (low >= 0.95 * high || trial == kMostTrials) {
      length = low;
      break;
    }
    length -= slope.value / slope.derivative;
    if (!(low < length && length < high)) {
      length = std::isinf(high) ? 4 * low : low > 0 ? (low + high) / 2 : high / 4;
    }
  }
  add_scaled(length, direction, at_.w);
  add_scaled(-length, moves_, at_.residuals);
  respond();
  return -first / 2 * std::max(length, 1.0);
}

Newton::Slope Newton::slope_at(double length, const Vector& direction) const {
  const LossSlope loss = at_.loss->slope(at_.residuals, smoothing_, length, moves_);
  Slope slope{-at_.C * loss.pull, scale() * loss.curvature};
  if (at_.objective.l1) {
    for (std::size_t j = 0; j < direction.size(); ++j) {
      const double weight = at_.w[j] + length * direction[j];  // at 0, the slope from the left
      slope.value += weight * direction[j] > 0 ? std::abs(direction[j]) : -std::abs(direction[j]);
    }
    return slope;
  }
  const Values penalised(direction.data(), direction.size() - at_.has_free_intercept());
  const double square = dot(penalised, penalised);
  return {slope.value + dot(penalised, at_.w) + length * square, slope.derivative + square};
}

}  // namespace widemargin
