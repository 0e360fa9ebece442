// LIBSVM's rows as text.
#include "bindings/arguments.h"
#include "text/libsvm_text.h"

namespace widemargin {
namespace {

auto parse_libsvm_text(std::string_view text, std::int64_t first_line, std::size_t labels_per_row) {
  LibsvmRows rows = parse_libsvm(text, first_line, labels_per_row);
  return std::tuple(to_numpy(std::move(rows.labels)), to_numpy(std::move(rows.values)),
                    to_numpy(std::move(rows.columns)), to_numpy(std::move(rows.starts)),
                    to_numpy(std::move(rows.lines)));
}

nb::bytes format_libsvm_text(Reals labels, const PointsArgument& argument, int digits, bool exact) {
  const Points rows = to_points(argument);
  require(rows.sparse() && !rows.single, "the rows must be sparse, in doubles");
  require(0 < digits && digits <= 17, "there may be 1 to 17 digits");
  const std::string text = format_libsvm(view(labels), rows, digits, exact);
  return nb::bytes(text.data(), text.size());
}

}  // namespace

void bind_text(nb::module_& m) {
  m.def("parse_libsvm", parse_libsvm_text, nb::arg("text"), nb::arg("first_line"),
        nb::arg("labels_per_row"));
  m.def("format_libsvm", format_libsvm_text, exact("labels"), exact("rows"), nb::arg("digits"),
        nb::arg("exact"));
}

}  // namespace widemargin
