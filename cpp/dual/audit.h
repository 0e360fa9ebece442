// Accounts for rounding in the gradient, and makes sure that it does not decide convergence.
#pragma once

#include <vector>

#include "dual/state.h"
#include "kernel/matrix.h"

namespace widemargin {

class Audit {
 public:
  explicit Audit(const Problem& problem) : drift_when_checked_(problem.size()) {}

  // Call for each change of a variable whose effect on the gradient `matrix` will compute.
  template <class T>
  void record(const KernelMatrix<T>& matrix, Index point, double before, double after) {
    const double scale = matrix.scales[point];
    drift_ += matrix.epsilon * scale * std::abs(after - before);
    const double from = std::abs(before) * scale, to = std::abs(after) * scale;
    mass_ = std::max(0.0, mass_ + (to - from));
    energy_ = std::max(0.0, energy_ + (to - from) * (to + from));
  }

  // For a gradient of scale 1 that is computed afresh, in units of one rounding: the likely error
  // from its kernel values, and that from adding them up.
  double value_noise() const { return std::sqrt(energy_); }
  double sum_noise() const { return mass_; }

  // Call when β, and the gradient's part that comes from it, are multiplied by `factor`.
  void stretch(double factor) {
    drift_ *= factor, mass_ *= factor, energy_ *= factor * factor;
    for (double& drift : drift_when_checked_) drift *= factor;
    drift_ += 0x1p-50 * mass_;  // the multiplication itself rounds
  }

  // Recomputes with `exact` every gradient that its error bound under `used` leaves in doubt.
  // Returns the violation: if it is within `tolerance`, so is that of the true gradient.
  template <class T>
  double verify(State& state, const KernelMatrix<T>& used, const KernelMatrix<double>& exact,
                double tolerance);

  // Recomputes the whole gradient with `matrix`, and opens a new account.
  template <class T>
  void restart(State& state, const KernelMatrix<T>& matrix);

 private:
  double drift_ = 0;   // a gradient's error is at most its scale times the drift since its check
  double mass_ = 0;    // the sum of |β| scale
  double energy_ = 0;  // the sum of (β scale)²
  std::vector<double> drift_when_checked_;
};

}  // namespace widemargin
