#include "dual/audit.h"

#include "dual/gradient.h"
#include "dual/shrinking.h"

namespace widemargin {

template <class T>
double Audit::verify(State& state, const KernelMatrix<T>& used, const KernelMatrix<double>& exact,
                     double tolerance) {
  for (;;) {
    const Extremes extremes = state.extremes();
    if (!(extremes.violation() <= tolerance)) return extremes.violation();
    const double middle[kGroups] = {extremes.middle(0), extremes.middle(1)};
    std::vector<Index> doubtful;
    for (Index i = 0; i < state.size(); ++i) {
      const double error = used.scales[state.problem.rows[i]] * (drift_ - drift_when_checked_[i]);
      const double level = middle[state.group(i)];
      const double offset = std::max(level - state.rise_key(i), state.fall_key(i) - level);
      if (error > 0 && offset + error > tolerance / 2) {
        doubtful.push_back(i);
        drift_when_checked_[i] = drift_;
      }
    }
    if (doubtful.empty()) return extremes.violation();
    Targets(state.problem, std::move(doubtful)).recompute(state, exact);
  }
}

template <class T>
void Audit::restart(State& state, const KernelMatrix<T>& matrix) {
  drift_ = mass_ = energy_ = 0;
  std::ranges::fill(drift_when_checked_, 0);
  for (Index i = 0; i < state.size(); ++i) {
    if (state.beta[i] != 0) record(matrix, state.problem.rows[i], 0, state.beta[i]);
  }
  Targets(state.problem, all_variables(state.problem)).recompute(state, matrix);
}

template double Audit::verify(State&, const KernelMatrix<float>&, const KernelMatrix<double>&,
                              double);
template double Audit::verify(State&, const KernelMatrix<double>&, const KernelMatrix<double>&,
                              double);
template void Audit::restart(State&, const KernelMatrix<float>&);
template void Audit::restart(State&, const KernelMatrix<double>&);

}  // namespace widemargin
