#include "src/solver/passes.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace schuss {
namespace {

using Kind = RowMap::Kind;

double squared_norm(const Vector& v, int64_t count) {
  return std::transform_reduce(v.begin(), v.begin() + count, v.begin(), 0.0);
}

void scale(Vector& v, double factor) {
  for (double& value : v) value *= factor;
}

}  // namespace

Passes::Passes(Backend& backend, const Shape& shape, const Model& model)
    : backend_(backend),
      rows_(shape.rows),
      features_(shape.features),
      loss_(model.loss),
      l2_(model.l2),
      intercept_(model.intercept),
      all_{{}, rows_},
      objective_at_zero_(mean_loss()) {
  count_rows(rows_);
  backend_.score_by_norm();
  largest_norm_ = backend_.sum({Kind::score}, all_).largest;
}

void Passes::score(const Vector& weights, const Sample& rows) {
  count_rows(rows.count);
  backend_.score(weights, rows);
}

// The mean of coefficient · x.
Vector Passes::combine(const RowMap& map, const Sample& rows) {
  count_rows(rows.count);
  Vector result = backend_.combine(map, rows);
  scale(result, 1 / double(rows.count));
  if (!intercept_) result.back() = 0;
  return result;
}

double Passes::objective(const Vector& weights) {
  const double norm = squared_norm(weights, features_);
  if (!std::isfinite(norm + weights.back())) return std::numeric_limits<double>::quiet_NaN();
  score(weights, all_);
  return mean_loss() + l2_ / 2 * norm;
}

double Passes::mean_loss() { return backend_.sum({Kind::loss, loss_}, all_).value / double(rows_); }

// Weak duality: for any a with Σa = 0 (if there is an intercept),
//   F* ≥ -mean conjugate(a) - ‖mean a·x‖² / (2 l2).
// The slopes serve as a, once the heavier sign is scaled down to balance the other. Scaling
// towards 0 keeps them in the conjugate's domain.
double Passes::lower_bound() {
  if (l2_ == 0 && features_ > 0) return 0;
  RowMap dual{Kind::dual, loss_};
  if (intercept_) {
    const RowSums slopes = backend_.sum({Kind::slope, loss_}, all_);
    if (slopes.total() > 0) dual.positive_factor = -slopes.negative / slopes.positive;
    if (slopes.total() < 0) dual.negative_factor = -slopes.positive / slopes.negative;
  }
  const RowSums sums = backend_.sum(dual, all_);
  double length = std::sqrt(squared_norm(combine(dual, all_), features_));
  // A huge value can swallow its column's other terms, so the length is taken at its largest.
  const double mass = (sums.positive - sums.negative) * std::sqrt(largest_norm_);
  length +=
      (std::numeric_limits<double>::epsilon() * mass + backend_.combine_error()) / double(rows_);
  const double pull = length == 0 ? 0 : length * length / (2 * l2_);
  // Leaves room for rounding: in the sums, and in Σa, which is 0 only to about this precision.
  const double rounding = 1e-14 * (sums.magnitude / double(rows_) + pull);
  return larger(0.0, -sums.value / double(rows_) - pull - rounding);
}

void Passes::rebuild_mean() { backend_.set_mean(combine({Kind::table}, all_)); }

double Passes::row_smoothness() const {
  return max_curvature(loss_) * (largest_norm_ + (intercept_ ? 1 : 0)) + l2_;
}

// Power iteration on the sample's Gram matrix. A sample errs on the large side, and so on the
// safe one, by about row_smoothness / sample_rows.
double Passes::smoothness(int64_t sample_rows, uint64_t seed) {
  const Sample sample =
      sample_rows >= rows_ ? all_ : Sample{{Sampling::shuffle, rows_, 1, seed, -1}, sample_rows};
  // Random, but leaning towards all ones, near which the answer lies for uncentred data.
  Vector v(features_ + 1);
  for (int64_t j = 0; j <= features_; ++j) v[j] = 1 + bell(random_bits(seed, j));
  if (!intercept_) v.back() = 0;

  double eigenvalue = 0;
  double norm = std::sqrt(squared_norm(v, features_ + 1));
  for (int iteration = 0; iteration < 30 && norm > 0 && std::isfinite(norm); ++iteration) {
    scale(v, 1 / norm);
    score(v, sample);
    v = combine({Kind::score}, sample);
    norm = std::sqrt(squared_norm(v, features_ + 1));
    const bool settled = iteration >= 2 && norm < 1.02 * eigenvalue;
    eigenvalue = norm;
    if (settled) break;
  }
  return max_curvature(loss_) * eigenvalue + l2_;
}

}  // namespace schuss
