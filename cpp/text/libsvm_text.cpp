#include "text/libsvm_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

namespace widemargin {
namespace {

constexpr Index kLargestIndex = std::numeric_limits<Index>::max() - 1;

bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r'; }

std::string_view next_word(std::string_view& line) {
  const auto begin = std::ranges::find_if_not(line, is_space);
  const auto end = std::find_if(begin, line.end(), is_space);
  line = {end, line.end()};
  return {begin, end};
}

// A word from the file, made safe to print.
std::string quoted(std::string_view word) {
  std::string shown(word.substr(0, 40));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return "'" + shown + (word.size() > 40 ? "...'" : "'");
}

bool read_number(std::string_view word, double& number) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
#ifdef __cpp_lib_to_chars
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc::result_out_of_range) {
    return error == std::errc{} && end == word.data() + word.size() && std::isfinite(number);
  }
#endif
  // The slow way: for older standard libraries, and for numbers so small that they round to 0.
  std::istringstream stream{std::string(word)};
  stream.imbue(std::locale::classic());
  return stream >> number && stream.eof() && std::isfinite(number);
}

Index read_index(std::string_view word) {
  Index index = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), index);
  if (error != std::errc{} || end != word.data() + word.size() || index < 0 ||
      index > kLargestIndex) {
    throw std::invalid_argument("the index " + quoted(word) + " is not a whole number from 0 to " +
                                std::to_string(kLargestIndex));
  }
  return index;
}

void read_line(std::string_view line, LibsvmRows& rows) {
  line = line.substr(0, line.find('#'));
  const std::string_view label = next_word(line);
  if (label.empty()) return;
  if (!read_number(label, rows.labels.emplace_back())) {
    throw std::invalid_argument("the label " + quoted(label) + " is not a finite number");
  }
  Index previous = -1;
  for (std::string_view pair = next_word(line); !pair.empty(); pair = next_word(line)) {
    const std::size_t colon = pair.find(':');
    if (colon == pair.npos) throw std::invalid_argument(quoted(pair) + " is not index:value");
    const Index index = read_index(pair.substr(0, colon));
    if (index <= previous) {
      throw std::invalid_argument("index " + std::to_string(index) + " follows index " +
                                  std::to_string(previous) + ", but indices must ascend");
    }
    if (!read_number(pair.substr(colon + 1), rows.values.emplace_back())) {
      throw std::invalid_argument("the value in " + quoted(pair) + " is not a finite number");
    }
    rows.columns.push_back(previous = index);
  }
  rows.starts.push_back(rows.values.size());
}

}  // namespace

LibsvmRows parse_libsvm(std::string_view text) {
  LibsvmRows rows;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    try {
      read_line(line, rows);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument("line " + std::to_string(number) + ": " + error.what());
    }
  }
  return rows;
}

}  // namespace widemargin
