// The solver of linear machines, and their scores.
#include "bindings/arguments.h"
#include "linear/design.h"

namespace widemargin {
namespace {

void linear_scores(const Reals& weights, const Reals& intercepts, const PointsArgument& rows,
                   int threads, Array<double> out) {
  const Points points = to_points(rows);
  require(weights.size() == intercepts.size() * points.features,
          "the rows do not match the model's weights");
  require(out.size() == points.count * intercepts.size(), "the output has the wrong size");
  run_released(threads, {}, [&](Team& team) {
    score_rows(points, view(weights), view(intercepts), team, out.data());
  });
}

}  // namespace

void bind_linear(nb::module_& m) {
  m.def("linear_scores", linear_scores, exact("weights"), exact("intercepts"), exact("rows"),
        nb::arg("threads"), exact("out"));
}

}  // namespace widemargin
