// Small data sets for tests, in any layout and precision.
#pragma once

#include <random>

#include "src/backend/backend.hpp"
#include "src/data/matrix.hpp"
#include "tests/support/reference.hpp"

namespace schuss::test {

// Rows have about unit norm, and every seventh is empty. Columns differ in scale, and the first
// is common. Values are floats, so that both precisions store them exactly.
inline reference::Table random_table(int64_t rows, int64_t features, double density, Loss loss,
                                     uint64_t seed) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(-1, 1);
  const double scale = 1 / std::sqrt(std::max(1.0, density * double(features)));
  reference::Table table;
  for (int64_t i = 0; i < rows; ++i) {
    reference::Vector x(features + 1);
    for (int64_t j = 0; j < features && i % 7 != 3; ++j) {
      const bool present = j == 0 || std::abs(uniform(random)) < density;
      if (present) x[j] = float(uniform(random) * scale * (j % 3 == 1 ? 0.01 : 2));
    }
    x.back() = 1;
    const auto y = float(x[0] / scale + uniform(random) + 0.3);
    table.y.push_back(loss == Loss::squared ? y : (y > 0 ? 1 : -1));
    table.x.push_back(std::move(x));
  }
  return table;
}

inline Matrix as_matrix(const reference::Table& table, Layout layout, Precision precision) {
  const int64_t rows = std::ssize(table.x), features = std::ssize(table.x[0]) - 1;
  Buffer<double> values(rows * features);
  for (int64_t i = 0; i < rows; ++i)
    std::copy_n(table.x[i].begin(), features, &values[i * features]);
  return join({{dense_matrix(std::move(values), rows, features)}}, features, layout, precision, 1);
}

inline Problem as_problem(const reference::Table& table, Layout layout, Precision precision) {
  const Matrix matrix = as_matrix(table, layout, precision);
  return {matrix.shape(), {}, matrix, table.y, {}};
}

}  // namespace schuss::test
