// Crammer-Singer's whole Hessian, for problems with few enough classes and features to store it.
#pragma once

#include "linear/iterate.h"
#include "linear/symmetric.h"

namespace widemargin {

// A row ties together the classes in which it is curved.
struct Ties {
  std::vector<std::vector<Index>> places;  // for each class, of its curved rows in the problem
  Vector classes;                          // for each row, in how many it is curved

  void assign(const Iterate& iterate, std::span<const std::uint8_t> curved);
};

class JointHessian {
 public:
  explicit JointHessian(const Iterate& iterate);

  // Solves with the Hessian of these curved rows, in place.
  void solve(const Ties& ties, std::span<const std::uint8_t> curved, double scale, Vector& b);

 private:
  void add_pair(std::size_t first, std::size_t second);

  const Iterate& iterate_;
  Symmetric whole_, pair_;
  WeightedRows terms_;
};

}  // namespace widemargin
