// Newton's direction: the step to the minimum of the smoothed objective's quadratic model.
#pragma once

#include <deque>

#include "linear/hessian.h"

namespace widemargin {

class DirectionFinder {
 public:
  DirectionFinder(const Iterate& iterate, bool stores_hessians);

  // `scale` is C times a curved row's second derivative. Iterative methods stop at `accuracy`.
  Vector find(const Vector& gradient, double scale, double accuracy);

 private:
  void multiply(const Vector& v, Vector& out);
  void couple_classes();
  void precondition(Vector& v);
  void remove_common_part(Vector& v) const;

  const Iterate& iterate_;
  std::deque<Hessian> hessians_;  // one for each output
  std::vector<std::uint8_t> curved_;
  std::vector<Vector> products_;            // for each output, with its curved rows
  std::vector<std::vector<Index>> places_;  // of those rows in the problem
  Vector rivals_, means_;                   // for each row, over its curved outputs
};

}  // namespace widemargin
