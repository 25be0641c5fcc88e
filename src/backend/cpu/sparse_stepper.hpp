// Steps on CSR rows, with lazy weights (kernels/math/lazy.hpp).
//
// A batch that touches few columns adds its gradient straight to them, on one thread. One with
// many more entries than there are columns first sums it by column, on all threads.
#pragma once

#include <utility>

#include "src/backend/backend.hpp"
#include "src/backend/cpu/passes.hpp"
#include "src/base/buffer.hpp"

namespace schuss::cpu {

template <class Real>
class SparseStepper {
  using Loops = SparseLoops<Real>;

 public:
  SparseStepper(const CsrRows<Real>& x, int threads)
      : x_(x), threads_(threads), columns_(x.features + 1) {}

  int parts(int64_t batch) const {
    const int64_t least_bytes = sums_by_column(batch) ? 48 << 10 : 1 << 20;
    return parts_for(batch * row_bytes(x_), threads_, least_bytes);
  }

  void run(const RowRule<Real>& rule, Picks picks, int64_t time) {
    const int64_t batch = rule.rule.method.batch;
    const int count = parts(batch);
    const bool by_column = sums_by_column(batch);
    coefficients_.reserve(batch);
    sums_.reserve(count * pitch(by_column));

    Crew::run(count, [&](const Crew& crew) {
      Lazy<Real> lazy;  // every thread advances its own copy
      const auto settle = [&] {
        crew.phase([&](int part) {
          const Range columns = share(x_.features, part, count, 16);
          for (int64_t j = columns.begin; j < columns.end; ++j) lazy.settle(columns_[j]);
        });
        lazy = {};
      };
      for (int64_t first = 0, t = time; first < picks.count; first += batch, ++t) {
        const Step step{picks.slice(first, smaller(first + batch, picks.count)), count, by_column};
        crew.phase([&](int part) { accumulate(step, rule, lazy, part); });
        const Update<Real> update = rule.rule.update(t, uint32_t(step.rows.count));
        lazy.advance(update);
        if (lazy.worn()) settle();
        crew.phase([&](int part) {
          apply(step, lazy.gain(update), rule.rule.for_intercept(update), part);
        });
      }
      settle();
    });
  }

  Vector weights() const {
    Vector result(columns_.size());
    for (int64_t j = 0; j < columns_.size(); ++j) result[j] = columns_[j].u;
    return result;
  }
  void set_weights(const Vector& to) {
    for (int64_t j = 0; j < columns_.size(); ++j) columns_[j].u = Real(to[j]);
  }
  void set_mean(const Vector& to) {
    for (int64_t j = 0; j < columns_.size(); ++j) columns_[j].mean = Real(to[j]);
  }

 private:
  struct Step {
    Picks rows;
    int parts;
    bool by_column;
  };

  bool sums_by_column(int64_t batch) const {
    const double entries = double(batch) * double(x_.entries()) / double(x_.rows);
    return batch >= 256 && entries >= 4.0 * double(x_.features);
  }

  // A thread's sums: the columns if summed by column, then the intercept, then padding.
  int64_t pitch(bool by_column) const { return (by_column ? x_.features : 0) + 32; }

  void accumulate(const Step& step, const RowRule<Real>& rule, const Lazy<Real>& lazy, int part) {
    const Range range = share(step.rows.count, part, step.parts);
    double* sums = &sums_[part * pitch(step.by_column)];
    constexpr int64_t kBlock = 256;  // rows that stay in cache from their scores to their sums
    for (int64_t first = range.begin; first < range.end; first += kBlock) {
      const Picks rows = step.rows.slice(first, smaller(first + kBlock, range.end));
      Real* c = &coefficients_[first];
      const Real bias = columns_[x_.features].u;
      const double total = Loops::coefficients(x_, rows, rule, columns_.data(), lazy, bias, c);
      if (step.by_column) {
        Loops::combine(x_, rows, c, sums);
      } else {
        sums[0] += total;
      }
    }
  }

  void apply(const Step& step, LazyGain<Real> gain, const Update<Real>& for_intercept, int part) {
    const auto take_sum = [&](int64_t j) {
      double sum = 0;
      for (int k = 0; k < step.parts; ++k)
        sum += std::exchange(sums_[k * pitch(step.by_column) + j], 0);
      return Real(sum);
    };
    const Range columns = share(step.by_column ? x_.features : 0, part, step.parts, 16);
    for (int64_t j = columns.begin; j < columns.end; ++j) gain.add(columns_[j], take_sum(j));
    if (part != step.parts - 1) return;
    if (!step.by_column) Loops::scatter(x_, step.rows, coefficients_.data(), gain, columns_.data());
    LazyColumn<Real>& bias = columns_[x_.features];
    for_intercept.apply(bias.u, bias.mean, take_sum(columns.end));
  }

  CsrRows<Real> x_;
  int threads_;
  Buffer<LazyColumn<Real>> columns_;  // settled between calls; the last is the intercept
  Buffer<Real> coefficients_;
  Buffer<double> sums_;  // all 0 between steps
};

}  // namespace schuss::cpu
