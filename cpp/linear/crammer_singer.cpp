// The multiclass hinge of Crammer and Singer (2001): the largest residual of a row's own class
// less that of any class. Its dual variables sum to 0, and each is at most its target.
#include <cmath>
#include <limits>

#include "linear/loss.h"

namespace widemargin {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Replaces the values by the nearest point of the unit simplex (Michelot 1986).
void project_on_simplex(std::span<double> values) {
  const double top = std::ranges::max(values);
  for (double& value : values) value -= top;  // so that a lone survivor is exactly 1
  double level = -1;
  for (std::size_t before = 0;;) {
    double sum = 0;
    std::size_t count = 0;
    for (const double value : values) {
      sum += value > level ? value : 0;
      count += value > level;
    }
    if (count == before) break;
    before = count;
    level = std::max(level, (sum - 1) / count);
  }
  for (double& value : values) value = std::max(value - level, 0.0);
}

class CrammerSingerLoss final : public Loss {
 public:
  CrammerSingerLoss(std::size_t classes, const LinearProblem& problem, Team& team)
      : problem_(problem), count_(problem.rows.size()), classes_(classes), team_(team) {}

  double ridge() const override { return 0; }

  LossSums sums(Values residuals, Values alpha) const override {
    LossSums total{};
    for (std::size_t k = 0; k < count_; ++k) {
      double own = 0, least = kInfinity, linear = 0;
      for (std::size_t at = k; at < alpha.size(); at += count_) {
        own += problem_.targets[at] * residuals[at];
        least = std::min(least, residuals[at]);
        linear += alpha[at] * residuals[at];
      }
      total.loss += problem_.weights[k] * (own - least);
      total.linear += problem_.weights[k] * linear;
    }
    return total;
  }

  void respond(Values residuals, const Smoothing& by, std::span<double> alpha) const override {
    for_each_share(
        by, [&](std::size_t at) { return residuals[at]; },
        [&](std::size_t k, Values shares) {
          for (std::size_t c = 0; c < classes_; ++c) {
            alpha[c * count_ + k] = target(k, c) - shares[c];
          }
        });
  }

  LossSlope slope(Values residuals, const Smoothing& by, double step, Values moves) const override {
    std::vector<LossSlope> parts(divide_up(count_, kRowsPerTask));
    for_each_share(
        by, [&](std::size_t at) { return residuals[at] - step * moves[at]; },
        [&](std::size_t k, Values shares) {
          double pull = 0, rivals = 0, sum = 0, squares = 0;
          for (std::size_t c = 0; c < classes_; ++c) {
            const double move = moves[c * count_ + k], counts = shares[c] > 0;
            pull += (target(k, c) - shares[c]) * move;
            rivals += counts;
            sum += counts * move;
            squares += counts * move * move;
          }
          LossSlope& part = parts[k / kRowsPerTask];
          part.pull += problem_.weights[k] * pull;
          part.curvature += problem_.weights[k] * (squares - sum * sum / rivals);
        });
    LossSlope total{};
    for (const LossSlope& part : parts) {
      total = {total.pull + part.pull, total.curvature + part.curvature};
    }
    return total;
  }

  void mark_curved(Values alpha, std::span<std::uint8_t> curved) const override {
    for (std::size_t at = 0; at < alpha.size(); ++at) {
      const double share = problem_.targets[at] - alpha[at];
      curved[at] = share > 0 && share < 1;
    }
  }

  RowStanding judge(std::size_t k, const double* residuals, const double* alpha) const override {
    // At the optimum, only classes with the least residual have a share.
    double gap = 0, highest_shared = -kInfinity;
    const double* const least = std::min_element(residuals, residuals + classes_);
    double runner_up = kInfinity;
    for (std::size_t c = 0; c < classes_; ++c) {
      const double share = target(k, c) - alpha[c];
      gap += share * (residuals[c] - *least);
      if (share > 0) highest_shared = std::max(highest_shared, residuals[c]);
      if (residuals + c != least) runner_up = std::min(runner_up, residuals[c]);
    }
    return {gap, highest_shared > *least ? highest_shared - *least : *least - runner_up};
  }

  void improve(std::size_t k, const double* residuals, double stiffness, double* alpha) override {
    for (std::size_t c = 0; c < classes_; ++c) {
      alpha[c] = target(k, c) - alpha[c] - residuals[c] / stiffness;
    }
    project_on_simplex({alpha, classes_});
    for (std::size_t c = 0; c < classes_; ++c) alpha[c] = target(k, c) - alpha[c];
  }

 private:
  static constexpr std::size_t kRowsPerTask = 512;

  double target(std::size_t k, std::size_t c) const { return problem_.targets[c * count_ + k]; }

  // Calls use(k, shares) for each row, where the shares are its targets less its response.
  template <class Residual, class Use>
  void for_each_share(const Smoothing& by, Residual residual, Use use) const {
    team_.share(divide_up(count_, kRowsPerTask), 20.0 * count_ * classes_, [&](std::size_t task) {
      const double sharpness = 1 / by.width;
      Vector shares(classes_);
      const std::size_t last = std::min(count_, (task + 1) * kRowsPerTask);
      for (std::size_t k = task * kRowsPerTask; k < last; ++k) {
        for (std::size_t c = 0, at = k; c < classes_; ++c, at += count_) {
          shares[c] = problem_.targets[at] - by.centres[at] - sharpness * residual(at);
        }
        project_on_simplex(shares);
        use(k, shares);
      }
    });
  }

  const LinearProblem problem_;
  const std::size_t count_, classes_;
  Team& team_;
};

}  // namespace

std::unique_ptr<Loss> crammer_singer_loss(const LinearObjective& objective,
                                          const LinearProblem& problem, Team& team) {
  return std::make_unique<CrammerSingerLoss>(objective.outputs, problem, team);
}

}  // namespace widemargin
