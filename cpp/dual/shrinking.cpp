#include "dual/shrinking.h"

#include <numeric>

namespace widemargin {

std::vector<Index> all_variables(const Problem& problem) {
  std::vector<Index> all(problem.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

ActiveSet::ActiveSet(const Problem& problem) : active_(problem, all_variables(problem)) {}

bool ActiveSet::shrink(const State& state, const Extremes& extremes, const WorkingSet& keep,
                       double least_share) {
  // LIBSVM's rule: a variable that violates nothing, even against its group's worst.
  const double reach = extremes.violation() / 2;
  const double middle[kGroups] = {extremes.middle(0), extremes.middle(1)};
  const auto is_settled = [&](Index i) {
    const double level = middle[state.group(i)];
    return std::min(state.rise_key(i) - level, level - state.fall_key(i)) > reach &&
           !keep.contains(i);
  };

  const Indices variables = active_.variables();
  const std::size_t stride = variables.size() / 256 | 1;
  std::size_t sampled = 0, settled = 0;
  for (std::size_t k = 0; k < variables.size(); k += stride, ++sampled) {
    settled += is_settled(variables[k]);
  }
  if (settled < least_share * sampled) return false;

  Cohort cohort;
  for (const Index i : variables) (is_settled(i) ? cohort.left : cohort.stayed).push_back(i);
  for (const Index i : cohort.stayed) cohort.beta_of_stayed.push_back(state.beta[i]);
  active_ = Targets(state.problem, cohort.stayed);
  cohorts_.push_back(std::move(cohort));
  return true;
}

template <class T>
void ActiveSet::restore(State& state, const KernelMatrix<T>& matrix) {
  if (is_whole()) return;
  for (Cohort& cohort : cohorts_) {
    Moves moves;
    for (std::size_t k = 0; k < cohort.stayed.size(); ++k) {
      const Index i = cohort.stayed[k];
      moves.add(state.problem.rows[i], state.beta[i] - cohort.beta_of_stayed[k]);
    }
    Targets(state.problem, std::move(cohort.left)).update(state, matrix, moves);
  }
  cohorts_.clear();
  active_ = Targets(state.problem, all_variables(state.problem));
}

template void ActiveSet::restore(State&, const KernelMatrix<float>&);
template void ActiveSet::restore(State&, const KernelMatrix<double>&);

}  // namespace widemargin
