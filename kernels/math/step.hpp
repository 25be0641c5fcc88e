// One step of every method, for a batch B of r rows when b were asked for:
//
//   z = X_B w + bias
//   c = slope(z, y) - table[B],   table[B] = slope        (SGD keeps no table)
//   G = X_Bᵀ c
//   w -= step (r/b) (G/r + mean + l2 w),   mean += G/n    (SGD's mean stays 0)
//
// The factor r/b keeps a short last batch from weighing more per row.
#pragma once

#include "kernels/math/loss.hpp"
#include "kernels/math/schedule.hpp"

namespace schuss {

// The parameter update of one step, for any one coordinate.
template <class Real>
struct Update {
  Real step;     // on the mean and the penalty
  Real gain;     // on G
  Real to_mean;  // the share of G that joins the mean
  Real l2;

  SCHUSS_HD void apply(Real& weight, Real& mean, Real gradient) const {
    weight -= gain * gradient + step * (mean + l2 * weight);
    mean += to_mean * gradient;
  }
};

struct Method {
  Loss loss = Loss::logistic;
  Algorithm algorithm = Algorithm::saga;
  Schedule schedule;
  double l2 = 0;
  bool intercept = true;
  int64_t batch = 1;

  SCHUSS_HD bool has_table() const { return algorithm == Algorithm::saga; }
};

// A method on n rows, with its constants rounded once to the precision of the steps.
template <class Real>
struct Rule {
  Method method;
  Real per_row = 0, to_mean = 0, l2 = 0;

  Rule() = default;
  Rule(const Method& chosen, int64_t n)
      : method(chosen),
        per_row(Real(1.0 / double(chosen.batch))),
        to_mean(Real(chosen.has_table() ? 1.0 / double(n) : 0)),
        l2(Real(chosen.l2)) {}

  // A row's factor c in G. `stored` is its table entry (0 without a table), and becomes the new
  // one.
  SCHUSS_HD Real coefficient(Real score, Real target, Real& stored) const {
    const Real before = stored;
    stored = loss_slope(method.loss, score, target);
    return stored - before;
  }

  SCHUSS_HD Update<Real> update(int64_t t, uint32_t rows) const {
    const Real gain = method.schedule.at<Real>(t) * per_row;
    return {gain * Real(rows), gain, to_mean, l2};
  }

  // The intercept takes the same step without the penalty, or stays at 0.
  SCHUSS_HD Update<Real> for_intercept(const Update<Real>& u) const {
    return method.intercept ? Update<Real>{u.step, u.gain, u.to_mean, 0} : Update<Real>{};
  }
};

}  // namespace schuss
