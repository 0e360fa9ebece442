// The rows at one node of a perceptron tree, and what a hyperplane through them costs.
#pragma once

#include <cmath>
#include <vector>

#include "kernel/points.h"

namespace widemargin {

// With both at 0 the cost is 1 / twoing. Otherwise see `Node::cost`.
struct Criterion {
  double margin_weight;
  double band;

  bool minds_margins() const { return margin_weight > 0 || band > 0; }
};

struct Sample {
  Points points;  // dense
  Indices labels;
  std::size_t classes;
  Values weights;
};

// A weight for each of a node's columns, and then the bias.
using Plane = std::vector<double>;

class Node {
 public:
  Node(const Sample&, Indices rows, const Criterion&);

  std::size_t size() const { return labels.size(); }

  // A feature's values less their median, which keeps zeros zero. After the last comes one of 1s.
  Values column(std::size_t k) const { return Values(cells_).subspan(k * size(), size()); }

  void evaluate(const Plane&, std::vector<double>& outputs) const;

  // The twoing score, when these classes' weights are on one side and add up to `weight`.
  double twoing(const double* side, double weight) const {
    const double balance = weight * (1 - weight), gap = contrast(side, weight, totals.data(), 1);
    return balance > 1e-12 ? gap * gap / balance : 0;
  }

  // (1 - λ) / twoing + λ · (spread / rows) / margin. Within twoing, one of the two contrasts and
  // the sides' sizes count only rows farther than band · spread from the plane (Bennett et al.
  // 2000).
  double cost(const Plane&, Values outputs) const;

  const Criterion criterion;
  std::vector<Index> labels;            // among the classes that are here
  std::vector<double> weights, totals;  // of the rows and of the classes; each sums to 1
  std::vector<Index> features;          // those that vary here
  std::vector<double> medians, spreads;

 private:
  // l · r · Σ |l_c / l - r_c / r|
  double contrast(const double* side, double weight, const double* both, double all) const {
    double sum = 0;
    for (std::size_t c = 0; c < totals.size(); ++c)
      sum += std::abs(side[c] * all - both[c] * weight);
    return sum;
  }

  std::vector<double> cells_;
  double spread_ = 0;  // the root mean square of `spreads`
};

}  // namespace widemargin
