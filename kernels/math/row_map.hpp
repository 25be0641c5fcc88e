// Per-row numbers for passes over the data, and their sums. All of it is in double.
#pragma once

#include <cmath>

#include "kernels/math/loss.hpp"

namespace schuss {

// What a backend holds for each row.
template <class Real>
struct RowState {
  const double* scores;
  const Real* targets;
  const Real* table;
};

struct RowSums {
  double value = 0;      // of the loss or its conjugate
  double magnitude = 0;  // of their sizes, which bounds the rounding in `value`
  double positive = 0;   // of the coefficients above 0
  double negative = 0;   // of the others
  double largest = 0;    // coefficient in size

  SCHUSS_HD double total() const { return positive + negative; }
  SCHUSS_HD RowSums operator+(const RowSums& other) const {
    return {value + other.value, magnitude + other.magnitude, positive + other.positive,
            negative + other.negative, larger(largest, other.largest)};
  }
};

// Gives each row a coefficient, and for two kinds a value too.
struct RowMap {
  enum class Kind {
    score,
    target,
    table,
    loss,  // no coefficient; the value is the loss
    slope,
    dual,  // the slope, scaled by its sign's factor; the value is the conjugate there
  };
  Kind kind = Kind::score;
  Loss loss = Loss::logistic;
  double positive_factor = 1;
  double negative_factor = 1;

  template <class Real>
  SCHUSS_HD double coefficient(const RowState<Real>& state, int64_t row) const {
    if (kind == Kind::score) return state.scores[row];
    if (kind == Kind::target) return state.targets[row];
    if (kind == Kind::table) return state.table[row];
    if (kind == Kind::loss) return 0;
    const auto slope = loss_slope<double>(loss, state.scores[row], state.targets[row]);
    return slope * (slope > 0 ? positive_factor : negative_factor);
  }

  template <class Real>
  SCHUSS_HD RowSums sums(const RowState<Real>& state, int64_t row) const {
    const double c = coefficient(state, row);
    double value = 0;
    if (kind == Kind::loss) value = loss_value(loss, state.scores[row], state.targets[row]);
    if (kind == Kind::dual) value = loss_conjugate(loss, c, state.targets[row]);
    return {value, std::abs(value), larger(c, 0.0), smaller(c, 0.0), std::abs(c)};
  }
};

}  // namespace schuss
