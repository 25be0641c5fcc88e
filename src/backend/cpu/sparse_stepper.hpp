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
      for (int64_t first = 0, t = time; first < picks.count; first += batch, ++t) {
        const Picks rows = picks.slice(first, smaller(first + batch, picks.count));
        crew.phase([&](int part) { accumulate(rule, rows, part, count, by_column); });
        crew.phase([&](int part) {
          if (part == 0) apply(rule.rule, t, rows, count, by_column);
        });
      }
    });
    settle();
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
  bool sums_by_column(int64_t batch) const {
    const double entries = double(batch) * double(x_.entries()) / double(x_.rows);
    return batch >= 256 && entries >= 4.0 * double(x_.features);
  }

  // A thread's sums: the columns if summed by column, then the intercept, then padding.
  int64_t pitch(bool by_column) const { return (by_column ? x_.features : 0) + 32; }

  void accumulate(const RowRule<Real>& rule, Picks batch, int part, int count, bool by_column) {
    const Range range = share(batch.count, part, count);
    double* sums = &sums_[part * pitch(by_column)];
    constexpr int64_t kBlock = 256;  // rows that stay in cache from their scores to their sums
    for (int64_t first = range.begin; first < range.end; first += kBlock) {
      const Picks rows = batch.slice(first, smaller(first + kBlock, range.end));
      Real* c = &coefficients_[first];
      const Real bias = columns_[x_.features].u;
      const double total = Loops::coefficients(x_, rows, rule, columns_.data(), lazy_, bias, c);
      if (by_column) {
        Loops::combine(x_, rows, c, sums);
      } else {
        sums[0] += total;
      }
    }
  }

  void apply(const Rule<Real>& rule, int64_t t, Picks batch, int count, bool by_column) {
    const auto take_sum = [&](int64_t j) {
      double sum = 0;
      for (int part = 0; part < count; ++part) {
        sum += std::exchange(sums_[part * pitch(by_column) + j], 0);
      }
      return Real(sum);
    };
    const Update<Real> update = rule.update(t, uint32_t(batch.count));
    lazy_.advance(update);
    if (lazy_.worn()) settle();
    const LazyGain<Real> gain = lazy_.gain(update);
    if (by_column) {
      for (int64_t j = 0; j < x_.features; ++j) gain.add(columns_[j], take_sum(j));
    } else {
      Loops::scatter(x_, batch, coefficients_.data(), gain, columns_.data());
    }
    LazyColumn<Real>& bias = columns_[x_.features];
    rule.for_intercept(update).apply(bias.u, bias.mean, take_sum(by_column ? x_.features : 0));
  }

  void settle() {
    const Lazy<Real> lazy = std::exchange(lazy_, {});
    for (int64_t j = 0; j < x_.features; ++j) lazy.settle(columns_[j]);
  }

  CsrRows<Real> x_;
  int threads_;
  Buffer<LazyColumn<Real>> columns_;  // the last is the intercept, which is never lazy
  Lazy<Real> lazy_;                   // the identity between calls, so that u is the weight
  Buffer<Real> coefficients_;
  Buffer<double> sums_;  // all 0 between steps
};

}  // namespace schuss::cpu
