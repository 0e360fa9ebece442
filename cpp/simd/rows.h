// Products with the rows of a dense matrix, summed in doubles. Part of ops.cpp.
#pragma once

#include "simd/ops.h"
#include "simd/vec.h"

namespace widemargin {
namespace {

constexpr std::size_t kRowsAtOnce = 4;

template <int kRows, class T>
WM_INLINE void products_of(const T* matrix, std::size_t width, const Index* rows,
                           const double* with, double* out) {
  Vec<double> sums[kRows] = {};
  for_each_vector(width, [&](std::size_t j, std::size_t lanes) WM_INLINE_LAMBDA {
    const Vec<double> factor = load_first(with + j, lanes);
    WM_UNROLL for (int r = 0; r < kRows; ++r) {
      sums[r] = mul_add(load_first(matrix + rows[r] * width + j, lanes), factor, sums[r]);
    }
  });
  WM_UNROLL for (int r = 0; r < kRows; ++r) out[r] = sum_of(sums[r]);
}

template <class T>
void row_products(const T* matrix, std::size_t width, const Index* rows, std::size_t count,
                  const double* with, double* out) {
  std::size_t k = 0;
  for (; k + kRowsAtOnce <= count; k += kRowsAtOnce) {
    products_of<kRowsAtOnce>(matrix, width, rows + k, with, out + k);
  }
  for (; k < count; ++k) products_of<1>(matrix, width, rows + k, with, out + k);
}

template <int kRows, class T>
WM_INLINE void add_some_rows(const T* matrix, std::size_t width, const Index* rows,
                             const double* factors, double* out) {
  const T* from[kRows];
  Vec<double> factor[kRows];
  WM_UNROLL for (int r = 0; r < kRows; ++r) {
    from[r] = matrix + rows[r] * width;
    factor[r] = splat(factors[r]);
  }
  for_each_vector(width, [&](std::size_t j, std::size_t lanes) WM_INLINE_LAMBDA {
    Vec<double> sum = load_first(from[0] + j, lanes) * factor[0];
    WM_UNROLL for (int r = 1; r < kRows; ++r) {
      sum = mul_add(load_first(from[r] + j, lanes), factor[r], sum);
    }
    store_first(out + j, lanes, load_first(out + j, lanes) + sum);
  });
}

template <class T>
void add_rows(const T* matrix, std::size_t width, const Index* rows, std::size_t count,
              const double* factors, double* out) {
  constexpr std::size_t kRows = 2 * kRowsAtOnce;
  std::size_t k = 0;
  for (; k + kRows <= count; k += kRows) {
    add_some_rows<kRows>(matrix, width, rows + k, factors + k, out);
  }
  for (; k < count; ++k) add_some_rows<1>(matrix, width, rows + k, factors + k, out);
}

// Columns `first` onwards, kVectors vectors of them, in tiles that stay in registers.
template <int kVectors>
void add_square_tiles(double sign, const double* lines, std::size_t depth, std::size_t stride,
                      std::size_t first, double* out) {
  constexpr int kHeight = kVectors * kWidth<double> < 4 ? 2 : 4, kStep = kWidth<double>;
  for (std::size_t top = 0; top < first + kVectors * kStep; top += kHeight) {
    Vec<double> sums[kHeight][kVectors] = {};
    for (const double* line = lines; line < lines + depth * stride; line += stride) {
      WM_UNROLL for (int r = 0; r < kHeight; ++r) {
        const Vec<double> left = splat(line[top + r]);
        WM_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = mul_add(left, load(line + first + v * kStep), sums[r][v]);
        }
      }
    }
    WM_UNROLL for (int r = 0; r < kHeight; ++r) {
      WM_UNROLL for (int v = 0; v < kVectors; ++v) {
        double* const to = out + (top + r) * stride + first + v * kStep;
        store(to, mul_add(sums[r][v], splat(sign), load(to)));
      }
    }
  }
}

void add_squares(double sign, const double* lines, std::size_t depth, std::size_t stride,
                 std::size_t first, std::size_t last, double* out) {
  constexpr int kVectors = kRegisters / 8, kStep = kWidth<double>;
  for (; first + kVectors * kStep <= last; first += kVectors * kStep) {
    add_square_tiles<kVectors>(sign, lines, depth, stride, first, out);
  }
  for (; first < last; first += kStep) add_square_tiles<1>(sign, lines, depth, stride, first, out);
}

}  // namespace
}  // namespace widemargin
