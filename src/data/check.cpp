#include <algorithm>
#include <cmath>
#include <limits>

#include "src/base/fail.hpp"
#include "src/base/parallel.hpp"
#include "src/data/matrix.hpp"

namespace schuss {
namespace {

using std::int64_t;

// Without an early exit, so that it vectorises.
template <class Real>
bool all_finite(const Real* values, int64_t count) {
  int bad = 0;
  for (int64_t k = 0; k < count; ++k)
    bad |= !(std::abs(values[k]) <= std::numeric_limits<Real>::max());
  return bad == 0;
}

template <class Real>
std::string value_fault(int64_t column, Real value) {
  const bool narrowed = std::isinf(value) && sizeof(Real) == 4;
  return fmt::format("column {} is {}; expected a finite number{}", column, value,
                     narrowed ? " (beyond 3.4e38, set precision to \"float64\")" : "");
}

// What is wrong with a row, or nothing.
template <class Real>
std::string fault_in(const DenseRows<Real>& x, int64_t row) {
  const Real* values = x.row(row);
  if (all_finite(values, x.features)) return {};
  const Real* bad =
      std::find_if(values, values + x.features, [](Real v) { return !std::isfinite(v); });
  return value_fault(bad - values, *bad);
}

template <class Real>
std::string fault_in(const CsrRows<Real>& x, int64_t row) {
  for (int64_t e = x.offsets[row]; e < x.offsets[row + 1]; ++e) {
    if (x.columns[e] >= x.features) {
      return fmt::format("column {} lies outside the matrix's {} columns", x.columns[e],
                         x.features);
    }
    if (e > x.offsets[row] && x.columns[e] <= x.columns[e - 1]) {
      return fmt::format("column {} follows {}; expected rising columns", x.columns[e],
                         x.columns[e - 1]);
    }
    if (!std::isfinite(x.values[e])) return value_fault(x.columns[e], x.values[e]);
  }
  return {};
}

template <class X>
void check(const X& x, const std::string& name, int threads) {
  check_size(x.rows, x.features, name);
  if constexpr (X::dense) {
    if (x.pitch < x.features) refuse("{}: the pitch is less than the width of a row", name);
  } else {
    check_offsets({x.offsets, std::size_t(x.rows + 1)}, name);
  }
  std::vector<int64_t> bad_rows(parts_for(4 * x.entries(), threads), x.rows);
  parallel_for(x.rows, int(bad_rows.size()), [&](Range range, int part) {
    int64_t row = range.begin;
    while (row < range.end && fault_in(x, row).empty()) ++row;
    if (row < range.end) bad_rows[part] = row;
  });
  const int64_t row = *std::min_element(bad_rows.begin(), bad_rows.end());
  if (row < x.rows) refuse("{}: counting from 0, in row {}, {}", name, row, fault_in(x, row));
}

}  // namespace

void check_size(int64_t rows, int64_t features, const std::string& name) {
  if (rows <= 0) refuse("{} has no rows", name);
  if (rows > kMaxRows) refuse("{} has {} rows; the limit is {}", name, rows, kMaxRows);
  if (features < 0 || features > kMaxFeatures) {
    refuse("{} has {} features; the limit is {}", name, features, kMaxFeatures);
  }
}

void check_offsets(std::span<const int64_t> offsets, const std::string& name) {
  if (offsets.empty() || offsets[0] != 0 || !std::is_sorted(offsets.begin(), offsets.end())) {
    refuse("{}: the CSR row offsets (indptr) must start at 0 and never fall", name);
  }
}

void check_rows(const Rows& rows, const std::string& name, int threads) {
  std::visit([&](const auto& x) { check(x, name, threads); }, rows);
}

}  // namespace schuss
