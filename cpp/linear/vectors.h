// Arithmetic on dense and sparse vectors.
#pragma once

#include <span>
#include <vector>

#include "kernel/points.h"
#include "simd/dispatch.h"

namespace widemargin {

using Vector = std::vector<double>;

inline double dot(Values a, Values b) { return ops().dot(a.data(), b.data(), a.size()); }

inline void add_scaled(double factor, Values values, std::span<double> out) {
  ops().full.add_scaled(factor, values.data(), values.size(), out.data());
}

template <class T>
double sparse_product(const T* values, const Index* columns, std::size_t length, const double* w) {
  double sums[4] = {};
  std::size_t k = 0;
  for (; k + 4 <= length; k += 4) {
    for (int lane = 0; lane < 4; ++lane) sums[lane] += values[k + lane] * w[columns[k + lane]];
  }
  for (; k < length; ++k) sums[0] += values[k] * w[columns[k]];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <class T>
void add_sparse(double factor, const T* values, const Index* columns, std::size_t length,
                double* out) {
#pragma GCC unroll 4
  for (std::size_t k = 0; k < length; ++k) out[columns[k]] += factor * values[k];
}

}  // namespace widemargin
