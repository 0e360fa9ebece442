#include <algorithm>
#include <cmath>
#include <limits>

#include "kernel/matrix.h"
#include "support/buffer.h"

namespace widemargin {
namespace {

class StoredMatrix final : public KernelMatrix<double> {
 public:
  StoredMatrix(const Points& gram, Team& team) : gram_(gram), team_(team) {
    epsilon = 4 * std::numeric_limits<double>::epsilon();
    cycles = 1;
    // The diagonal would bound the values only if the matrix were positive semidefinite.
    scales.resize(gram.count);
    for_each_row(gram.count, gram.count, [&](std::size_t i) {
      double largest = 0;
      gram.with_row(i, [&](const auto* row) {
        for (const double x : std::span(row, gram.count)) largest = std::max(largest, std::abs(x));
      });
      scales[i] = std::sqrt(largest);
    });
  }

  void block(Indices rows, Indices columns, double* out, std::size_t stride) const override {
    for_each_row(rows.size(), columns.size(),
                 [&](std::size_t r) { gather(rows[r], columns, out + r * stride); });
  }

  void long_rows(Indices sources, Indices targets, std::span<double* const> out) const override {
    for_each_row(sources.size(), targets.size(),
                 [&](std::size_t s) { gather(sources[s], targets, out[s]); });
  }

  void accumulate(Indices sources, Values weights, Indices targets, double* out) const override {
    constexpr std::size_t kChunk = 1024;
    const double work = cycles * sources.size() * targets.size();
    team_.share(divide_up(targets.size(), kChunk), work, [&](std::size_t chunk) {
      const std::size_t begin = chunk * kChunk, end = std::min(begin + kChunk, targets.size());
      for (std::size_t s = 0; s < sources.size(); ++s) {
        gram_.with_row(sources[s], [&, weight = weights[s]](const auto* row) {
          for (std::size_t t = begin; t < end; ++t) out[t] += weight * row[targets[t]];
        });
      }
    });
  }

 private:
  void gather(Index i, Indices columns, double* out) const {
    gram_.with_row(i, [&](const auto* row) {
      for (const Index column : columns) *out++ = row[column];
    });
  }

  template <class Work>
  void for_each_row(std::size_t count, std::size_t length, Work work) const {
    constexpr std::size_t kChunk = 32;
    team_.share(divide_up(count, kChunk), cycles * count * length, [&](std::size_t chunk) {
      for (std::size_t r = chunk * kChunk; r < std::min(count, (chunk + 1) * kChunk); ++r) work(r);
    });
  }

  const Points gram_;
  Team& team_;
};

}  // namespace

std::unique_ptr<KernelMatrix<double>> stored_matrix(const Points& gram, Team& team) {
  return std::make_unique<StoredMatrix>(gram, team);
}

}  // namespace widemargin
