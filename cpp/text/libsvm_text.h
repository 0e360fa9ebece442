// Reads LIBSVM's data format: one row a line, as `label index:value ...`.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "simd/ops.h"

namespace widemargin {

struct LibsvmRows {
  std::vector<double> labels, values;
  std::vector<Index> columns;  // the indices as written, ascending within a row
  std::vector<std::int64_t> starts = {0};
};

// Skips blank lines and # comments. Throws std::invalid_argument, naming the line and the cause.
LibsvmRows parse_libsvm(std::string_view text);

}  // namespace widemargin
