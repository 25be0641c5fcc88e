// The CPU's inner loops. Each runs on one thread, over the rows that `picks` lists.
#pragma once

#include <span>
#include <string>

#include "kernels/math/lazy.hpp"
#include "kernels/math/sampler.hpp"
#include "kernels/math/step.hpp"
#include "schuss/rows.hpp"

namespace schuss::cpu {

// Rows to work on. The `ahead` ids after them are only prefetched.
struct Picks {
  const uint32_t* ids;
  int64_t count;
  int64_t ahead = 0;
  int64_t first = 0;  // of the list that these were sliced from

  Picks slice(int64_t begin, int64_t end) const {
    return {ids + begin, end - begin, ahead + count - end, first + begin};
  }
  // `position`, or the last one that has an id.
  int64_t near(int64_t position) const { return smaller(position, count + ahead - 1); }
};

// What turns a row's score into its coefficient.
template <class Real>
struct RowRule {
  Rule<Real> rule;
  const Real* targets;
  Real* table;
  bool gathered = false;  // the two are indexed by position in the list, not by row

  SCHUSS_HD Real operator()(Picks picks, int64_t position, Real score) const {
    const bool has_table = rule.method.has_table();
    if (!gathered) {
      const uint32_t later = picks.ids[picks.near(position + 16)];
      __builtin_prefetch(targets + later);
      if (has_table) __builtin_prefetch(table + later);
    }
    const int64_t at = gathered ? picks.first + position : picks.ids[position];
    Real unused = 0;
    return rule.coefficient(score, targets[at], has_table ? table[at] : unused);
  }
};

// Vectors hold the features, then the intercept. Dense loops use the widest instructions that the
// processor has; `dense_loops` picks them.
template <class Real>
struct DenseLoops {
  using X = DenseRows<Real>;

  // gradient += Σ c [x, 1], with each row read once for both its score and its gradient.
  void (*accumulate)(const X&, Picks, const RowRule<Real>&, const Real* weights, Real* gradient);
  // Updates `count` coordinates, and clears their gradient.
  void (*apply)(const Update<Real>&, Real* weights, Real* mean, Real* gradient, int64_t count);
  // Whole steps of one row each, which need no gradient vector.
  void (*single_steps)(const X&, Picks, const RowRule<Real>&, int64_t time, Real* weights,
                       Real* mean);
  // scores[row] = [x, 1] · weights, or ‖x‖² if `weights` is null.
  void (*score)(const X&, Picks, const double* weights, double* scores);
  // total += Σ coefficients[k] [x, 1], for the k-th picked row.
  void (*combine)(const X&, Picks, const double* coefficients, double* total);
};

template <class Real>
DenseLoops<Real> dense_loops();

template <class Real>
struct SparseLoops {
  using X = CsrRows<Real>;
  using Column = LazyColumn<Real>;

  // coefficients[k] = c of the k-th picked row. Returns their sum.
  static double coefficients(const X&, Picks, const RowRule<Real>&, const Column* columns,
                             const Lazy<Real>&, Real bias, Real* coefficients);
  // Adds the rows' part of G to the columns that they touch.
  static void scatter(const X&, Picks, const Real* coefficients, LazyGain<Real>, Column* columns);

  // As for dense rows.
  static void score(const X&, Picks, const double* weights, double* scores);
  template <class Coefficient>
  static void combine(const X&, Picks, const Coefficient* coefficients, double* total);
};

// Sampler::list, on the widest instructions.
void list_rows(const Sampler& sampler, int64_t first, int64_t count, uint32_t* ids);

// Reads the values as fast as one thread can. The sum keeps the reads from being optimised away.
float read_through(std::span<const float> values);

// The instruction set in use, such as "AVX2".
std::string instruction_set();

}  // namespace schuss::cpu
