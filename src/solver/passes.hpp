// What the solver learns about a problem from passes over its data.
#pragma once

#include "src/backend/backend.hpp"

namespace schuss {

class Passes {
 public:
  // The backend must be fresh.
  Passes(Backend& backend, const Shape& shape, const Model& model);

  // Reads of the whole data so far, counting those of `count_rows`.
  double count() const { return double(rows_read_) / double(rows_); }
  void count_rows(int64_t rows) { rows_read_ += rows; }

  double objective_at_zero() const { return objective_at_zero_; }

  // F, or NaN for weights that are not finite.
  double objective(const Vector& weights);

  // A proven lower bound on F*, from the slopes at the last `objective`. It is 0 without a penalty.
  double lower_bound();

  // SAGA's running mean drifts in float32. This sums it afresh from the table.
  void rebuild_mean();

  // Curvature bounds of the loss and penalty: of the largest row, and of F as estimated on a
  // sample of the given size.
  double row_smoothness() const;
  double smoothness(int64_t sample_rows, uint64_t seed);

 private:
  Vector combine(const RowMap& map, const Sample& rows);
  double mean_loss();  // at the present scores
  void score(const Vector& weights, const Sample& rows);

  Backend& backend_;
  int64_t rows_, features_;
  Loss loss_;
  double l2_;
  bool intercept_;
  Sample all_;
  double objective_at_zero_;
  double largest_norm_ = 0;  // squared, of a row
  int64_t rows_read_ = 0;
};

}  // namespace schuss
