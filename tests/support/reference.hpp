// The mathematics again, as plainly as it can be written and in double. It shares no formula with
// the product.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "schuss/kinds.hpp"

namespace schuss::reference {

using Vector = std::vector<double>;

// Each row ends with the intercept's 1.
struct Table {
  std::vector<Vector> x;
  Vector y;
};

inline double dot(const Vector& a, const Vector& b) {
  double sum = 0;
  for (std::size_t j = 0; j < a.size(); ++j) sum += a[j] * b[j];
  return sum;
}

inline double loss(Loss kind, double z, double y) {
  if (kind == Loss::logistic) return std::log(1 + std::exp(-y * z));
  return kind == Loss::squared ? 0.5 * (z - y) * (z - y) : std::fmax(0, 1 - y * z);
}

inline double slope(Loss kind, double z, double y) {
  if (kind == Loss::logistic) return y * (1 / (1 + std::exp(-y * z)) - 1);
  return kind == Loss::squared ? z - y : (y * z < 1 ? -y : 0);
}

inline double objective(const Table& data, Loss kind, double l2, const Vector& w) {
  double sum = 0;
  for (std::size_t i = 0; i < data.y.size(); ++i) sum += loss(kind, dot(data.x[i], w), data.y[i]);
  return sum / double(data.y.size()) + l2 / 2 * (dot(w, w) - w.back() * w.back());
}

// SGD, or SAGA with its mean summed afresh from the table at every step.
struct Solver {
  const Table& data;
  Loss kind;
  bool saga;
  double l2;
  bool intercept;
  Vector w = Vector(data.x[0].size());
  Vector table = Vector(data.y.size());

  void step(const std::vector<std::uint32_t>& batch, double size) {
    Vector direction(w.size());
    const auto add = [&](std::size_t i, double factor) {
      for (std::size_t j = 0; j < w.size(); ++j) direction[j] += factor * data.x[i][j];
    };
    for (std::size_t i = 0; saga && i < table.size(); ++i) add(i, table[i] / double(table.size()));
    for (const std::uint32_t i : batch) {
      const double fresh = slope(kind, dot(data.x[i], w), data.y[i]);
      add(i, (fresh - table[i]) / double(batch.size()));
      if (saga) table[i] = fresh;
    }
    for (std::size_t j = 0; j + 1 < w.size(); ++j) w[j] -= size * (direction[j] + l2 * w[j]);
    if (intercept) w.back() -= size * direction.back();
  }
};

// ‖a - b‖ / ‖b‖; NaN if either has one.
inline double relative_error(const Vector& a, const Vector& b) {
  if (a.size() != b.size()) return std::nan("");
  Vector difference = a;
  for (std::size_t j = 0; j < a.size(); ++j) difference[j] -= b[j];
  const double error = std::sqrt(dot(difference, difference));
  return error == 0 ? 0 : error / std::sqrt(dot(b, b));
}

}  // namespace schuss::reference
