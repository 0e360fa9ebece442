// What a caller hands over: points and a kernel. Both are views; the caller owns the memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>

#include "simd/ops.h"

namespace widemargin {

using Indices = std::span<const Index>;
using Values = std::span<const double>;

// A row-major matrix, dense or CSR, of floats or doubles.
struct Points {
  std::size_t count = 0;
  std::size_t features = 0;
  const void* values = nullptr;
  bool single = false;
  const std::int64_t* starts = nullptr;  // null if dense
  const Index* columns = nullptr;

  bool sparse() const { return starts != nullptr; }
  std::size_t start(std::size_t row) const { return sparse() ? starts[row] : row * features; }
  std::size_t length(std::size_t row) const { return start(row + 1) - start(row); }
  double mean_length() const { return count == 0 ? 0 : static_cast<double>(start(count)) / count; }

  // Calls use(values) with the row's values in their own type.
  template <class Use>
  auto with_row(std::size_t row, Use use) const {
    return single ? use(static_cast<const float*>(values) + start(row))
                  : use(static_cast<const double*>(values) + start(row));
  }
};

enum class KernelKind { kLinear, kPolynomial, kRbf, kSigmoid, kLaplacian, kPrecomputed };

struct Kernel {
  KernelKind kind = KernelKind::kLinear;
  double gamma = 0;
  double coef0 = 0;
  int degree = 0;
  Values origin;  // subtracted from dense points, if not empty
};

}  // namespace widemargin
