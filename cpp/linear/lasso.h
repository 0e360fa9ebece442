// Newton's direction under an ℓ1 penalty.
#pragma once

#include "linear/hessian.h"

namespace widemargin {

// Returns a step s that nearly minimises gradient · s + sᵀHs/2 + ‖w + s‖₁, where H is the loss's
// part of the Hessian. It moves the nonzero weights, and the zeros that are pulled hardest.
Vector lasso_step(const Iterate&, const Hessian&, Values gradient, double accuracy);

}  // namespace widemargin
