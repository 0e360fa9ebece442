// The preconditioned method of conjugate gradients.
#pragma once

#include <utility>

#include "linear/design.h"

namespace widemargin {

// Approaches the solution of H x = b from 0, until the residual has fallen by `accuracy` in the
// preconditioner's norm. times(v, out) sets out = H v, and precondition(v) acts in place.
template <class Times, class Precondition>
Vector conjugate_gradient(Vector b, double accuracy, std::size_t max_steps, Times times,
                          Precondition precondition) {
  Vector x(b.size()), direction(b.size()), work;
  double size = 0, goal = 0;
  for (std::size_t step = 0; step < max_steps; ++step) {
    precondition(work = b);
    const double before = std::exchange(size, dot(work, b));
    if (step == 0) goal = accuracy * accuracy * size;
    if (!(size > goal)) break;
    if (step > 0) add_scaled(size / before, direction, work);
    direction.swap(work);
    times(direction, work);
    const double curvature = dot(direction, work);
    if (!(curvature > 0)) break;
    add_scaled(size / curvature, direction, x);
    add_scaled(-size / curvature, work, b);
  }
  return x;
}

}  // namespace widemargin
