#include "simd/dispatch.h"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace widemargin {

extern const Ops baseline_table, avx2_table, avx512_table;

namespace {

const Ops& choose_ops() {
  const std::vector<const Ops*> tables = supported_ops();
  const char* wanted = std::getenv("WIDEMARGIN_ISA");
  if (wanted == nullptr || *wanted == '\0') return *tables.back();
  std::string names;
  for (const Ops* table : tables) {
    if (std::string(wanted) == table->name) return *table;
    names += (names.empty() ? "" : ", ") + std::string(table->name);
  }
  throw std::invalid_argument("WIDEMARGIN_ISA is '" + std::string(wanted) +
                              "', but this CPU runs only: " + names + ".");
}

}  // namespace

std::vector<const Ops*> supported_ops() {
  std::vector<const Ops*> tables = {&baseline_table};
#ifdef WM_HAS_X86_TABLES
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    tables.push_back(&avx2_table);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      tables.push_back(&avx512_table);
    }
  }
#endif
  return tables;
}

const Ops& ops() {
  static const Ops& chosen = choose_ops();
  return chosen;
}

}  // namespace widemargin
