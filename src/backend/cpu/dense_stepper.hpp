// Steps on dense rows: threads share a batch by rows, then the update by columns.
#pragma once

#include <algorithm>
#include <utility>

#include "src/backend/backend.hpp"
#include "src/backend/cpu/passes.hpp"
#include "src/base/buffer.hpp"

namespace schuss::cpu {

template <class Real>
class DenseStepper {
 public:
  DenseStepper(const DenseRows<Real>& x, int threads)
      : x_(x), threads_(threads), weights_(x.features + 1), mean_(x.features + 1) {}

  // A step's two barriers cost about as much as reading this many bytes.
  int parts(int64_t batch) const {
    return int(smaller<int64_t>(batch, parts_for(batch * row_bytes(x_), threads_, 96 << 10)));
  }

  void run(const RowRule<Real>& rule, Picks picks, int64_t time) {
    const int64_t batch = rule.rule.method.batch;
    if (batch == 1) {
      return loops_.single_steps(x_, picks, rule, time, weights_.data(), mean_.data());
    }
    const int count = parts(batch);
    gradients_.reserve(2 * pitch() * count);
    Crew::run(count, [&](const Crew& crew) {
      for (int64_t first = 0, t = time; first < picks.count; first += batch, ++t) {
        const Picks rows = picks.slice(first, smaller(first + batch, picks.count));
        crew.phase([&](int part) { accumulate(rule, rows, part, count); });
        const Update<Real> update = rule.rule.update(t, uint32_t(rows.count));
        crew.phase([&](int part) { apply(rule.rule, update, part, count); });
      }
    });
  }

  Vector weights() const { return {weights_.begin(), weights_.end()}; }
  void set_weights(const Vector& to) { std::copy(to.begin(), to.end(), weights_.begin()); }
  void set_mean(const Vector& to) { std::copy(to.begin(), to.end(), mean_.begin()); }

 private:
  // Threads' gradients lie apart, so that they share no cache line, nor a prefetched neighbour.
  int64_t pitch() const { return round_up<int64_t>(x_.features + 1, 32) + 32; }
  Real* gradient(int part) const { return gradients_.data() + 2 * part * pitch(); }

  static void move_into(Real* total, Real* from, Range columns) {
    for (int64_t j = columns.begin; j < columns.end; ++j) total[j] += std::exchange(from[j], 0);
  }

  // Long batches are summed by blocks, or small terms would vanish against a float32 total.
  void accumulate(const RowRule<Real>& rule, Picks batch, int part, int count) {
    constexpr int64_t kBlock = 4096;
    const Range rows = share(batch.count, part, count);
    Real* total = gradient(part);
    for (int64_t first = rows.begin; first < rows.end; first += kBlock) {
      const Picks block = batch.slice(first, smaller(first + kBlock, rows.end));
      Real* sum = first == rows.begin ? total : total + pitch();
      loops_.accumulate(x_, block, rule, weights_.data(), sum);
      if (sum != total) move_into(total, sum, {0, x_.features + 1});
    }
  }

  void apply(const Rule<Real>& rule, const Update<Real>& update, int part, int count) {
    const int64_t d = x_.features;
    const Range columns = share(d, part, count, 16);
    const bool has_intercept = part == count - 1;
    Real* total = gradient(part);
    for (int other = 0; other < count; ++other) {
      if (other == part) continue;
      move_into(total, gradient(other), {columns.begin, columns.end + (has_intercept ? 1 : 0)});
    }
    const int64_t j = columns.begin;
    loops_.apply(update, &weights_[j], &mean_[j], total + j, columns.size());
    if (has_intercept) {
      rule.for_intercept(update).apply(weights_[d], mean_[d], std::exchange(total[d], 0));
    }
  }

  DenseRows<Real> x_;
  int threads_;
  DenseLoops<Real> loops_ = dense_loops<Real>();
  Buffer<Real> weights_, mean_;
  Buffer<Real> gradients_;  // per thread: its total and one block's sum; all 0 between steps
};

}  // namespace schuss::cpu
