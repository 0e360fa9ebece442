// Sets aside variables that look settled at a bound, and stops updating their gradient.
#pragma once

#include <vector>

#include "dual/gradient.h"
#include "dual/state.h"
#include "dual/working_set.h"
#include "kernel/matrix.h"

namespace widemargin {

class ActiveSet {
 public:
  explicit ActiveSet(const Problem& problem);

  Targets& targets() { return active_; }
  Indices variables() const { return active_.variables(); }
  bool is_whole() const { return cohorts_.empty(); }

  // Returns whether it shrank, which it does only if at least `least_share` of the set can go.
  bool shrink(const State& state, const Extremes& extremes, const WorkingSet& keep,
              double least_share);

  // Brings every variable back, with its gradient up to date.
  template <class T>
  void restore(State& state, const KernelMatrix<T>& matrix);

 private:
  // Variables that left together. Their gradient is right for the β of that moment, so catching
  // up costs only the net changes since, however often a variable moved in between.
  struct Cohort {
    std::vector<Index> left, stayed;
    std::vector<double> beta_of_stayed;
  };

  Targets active_;
  std::vector<Cohort> cohorts_;
};

std::vector<Index> all_variables(const Problem& problem);

}  // namespace widemargin
