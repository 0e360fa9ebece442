// Sorts rows by a number, several times as fast as comparisons do.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

namespace widemargin {

template <class Real>
struct Keyed {
  Real value;
  std::int32_t row;
};

// A stable radix sort. No value may be NaN.
template <class Real>
void sort_by_value(std::vector<Keyed<Real>>& items, std::vector<Keyed<Real>>& scratch) {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  if (items.size() < 12 * sizeof(Real)) {
    for (std::size_t next = 1; next < items.size(); ++next) {
      const Keyed<Real> item = items[next];
      std::size_t place = next;
      for (; place > 0 && item.value < items[place - 1].value; --place)
        items[place] = items[place - 1];
      items[place] = item;
    }
    return;
  }
  const auto digit = [](Real value, std::size_t place) {
    constexpr Bits kSign = Bits{1} << (8 * sizeof(Real) - 1);
    const Bits bits = std::bit_cast<Bits>(value);
    const Bits ordered = bits & kSign ? kSign - (bits ^ kSign) : bits | kSign;
    return (ordered >> (8 * place)) & 255;
  };
  std::array<std::array<std::uint32_t, 256>, sizeof(Real)> counts{};
  for (const auto& item : items) {
    for (std::size_t place = 0; place < sizeof(Real); ++place)
      ++counts[place][digit(item.value, place)];
  }
  scratch.resize(items.size());
  for (std::size_t place = 0; place < sizeof(Real); ++place) {
    auto& starts = counts[place];
    if (starts[digit(items[0].value, place)] == items.size()) continue;
    std::uint32_t total = 0;
    for (std::uint32_t& count : starts) total += std::exchange(count, total);
    for (const auto& item : items) scratch[starts[digit(item.value, place)]++] = item;
    items.swap(scratch);
  }
}

// Returns a threshold t with low <= t < high, halfway if there is a number there.
inline double between(double low, double high) {
  const double middle = low / 2 + high / 2;
  return low <= middle && middle < high ? middle : low;
}

}  // namespace widemargin
