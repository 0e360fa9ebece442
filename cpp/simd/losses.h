// The losses of linear machines, a vector of rows at a time. Part of ops.cpp.
#pragma once

#include "simd/ops.h"
#include "simd/vec.h"

namespace widemargin {
namespace {

using Doubles = Vec<double>;

// The part of the residuals that the loss pays for.
WM_INLINE Doubles excess(const RowLoss& loss, Doubles residuals, Doubles targets) {
  if (loss.one_sided) return residuals * targets > 0 ? residuals : Doubles{};
  return residuals - greater(lesser(residuals, splat(loss.epsilon)), splat(-loss.epsilon));
}

WM_INLINE Doubles response(const RowLoss& loss, Doubles residuals, Doubles targets) {
  const Doubles unlimited = excess(loss, residuals, targets) * (1 / loss.ridge);
  return greater(lesser(unlimited, splat(loss.cap)), splat(-loss.cap));
}

void respond(const RowLoss& given, const LossRows& rows, double shift, const double* centres,
             double* out) {
  const RowLoss loss = given;  // a copy, which the stores cannot alias
  for_each_vector(rows.count, [&](std::size_t k, std::size_t lanes) WM_INLINE_LAMBDA {
    const Doubles shifted =
        load_first(rows.residuals + k, lanes) + shift * load_first(centres + k, lanes);
    store_first(out + k, lanes, response(loss, shifted, load_first(rows.targets + k, lanes)));
  });
}

LossSlope loss_slope(const RowLoss& loss, const LossRows& rows, double shift, const double* centres,
                     double step, const double* moves) {
  Doubles pull = {}, curvature = {};
  for_each_vector(rows.count, [&](std::size_t k, std::size_t lanes) WM_INLINE_LAMBDA {
    const Doubles move = load_first(moves + k, lanes);
    const Doubles shifted = load_first(rows.residuals + k, lanes) - step * move +
                            shift * load_first(centres + k, lanes);
    const Doubles alpha = response(loss, shifted, load_first(rows.targets + k, lanes));
    const Doubles weighted = move * load_first(rows.weights + k, lanes);
    pull = mul_add(alpha, weighted, pull);
    const Doubles within = magnitude(alpha) < loss.cap ? move : Doubles{};
    curvature = mul_add(alpha != 0 ? within : Doubles{}, weighted, curvature);
  });
  return {sum_of(pull), sum_of(curvature)};
}

LossSums loss_sums(const RowLoss& loss, const LossRows& rows, const double* alphas) {
  Doubles total = {}, linear = {}, squares = {};
  const double per_square = loss.ridge > 0 ? 0.5 / loss.ridge : 0;
  for_each_vector(rows.count, [&](std::size_t k, std::size_t lanes) WM_INLINE_LAMBDA {
    const Doubles residual = load_first(rows.residuals + k, lanes);
    const Doubles weight = load_first(rows.weights + k, lanes);
    const Doubles alpha = load_first(alphas + k, lanes);
    const Doubles paid = magnitude(excess(loss, residual, load_first(rows.targets + k, lanes)));
    total = mul_add(weight, loss.ridge > 0 ? per_square * paid * paid : paid, total);
    linear = mul_add(weight, alpha * residual - loss.epsilon * magnitude(alpha), linear);
    squares = mul_add(weight, alpha * alpha, squares);
  });
  return {sum_of(total), sum_of(linear), sum_of(squares)};
}

}  // namespace
}  // namespace widemargin
