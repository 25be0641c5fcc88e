// Runs many CSR steps in one launch: accumulate, barrier, apply, barrier.
//
// Work:    a few lanes share a row, and hold its first entries in registers from the score to the
//          update. Weights are lazy (kernels/math/lazy.hpp), so a step costs its non-zeros.
// Needs:   a cooperative launch for more than one block, and no row twice in a batch.
// Repeats: bit for bit for one number of lanes, since column sums are integers.
#pragma once

#include "kernels/cuda/sparse_sums.cuh"

namespace schuss::gpu {

// A row is three dependent loads away. Each is made one tile before the next needs it.
template <class Real>
class SparseRowQueue {
 public:
  static constexpr int kHeld = 2;

  struct Head {
    uint32_t id = kNoRow;
    uint32_t length = 0;
    int64_t begin = 0;
  };

  struct Row {
    Head head;
    Real target = 0, stored = 0;
    uint32_t columns[kHeld] = {};
    Real values[kHeld] = {};
  };

  SCHUSS_DEVICE explicit SparseRowQueue(const SparseJob<Real>& job)
      : job_(job),
        member_(threadIdx.x & (job.lanes - 1)),
        // Rows are dealt to the blocks in turn, so that a part-filled tile loads all alike.
        offset_(threadIdx.x / job.lanes * gridDim.x + blockIdx.x),
        span_(grid_threads() / job.lanes),
        cursor_(job.steps) {
    for (int stage = 0; stage < 3; ++stage) next();
  }

  SCHUSS_DEVICE uint32_t member() const { return member_; }
  SCHUSS_DEVICE uint32_t offset() const { return offset_; }
  SCHUSS_DEVICE uint32_t span() const { return span_; }

  SCHUSS_DEVICE Row next() {
    const Row row = row_;
    row_ = load_row(head_);
    head_ = load_head(position_, id_);
    position_ = cursor_.at + offset_;
    id_ = position_ < cursor_.end ? job_.steps.picks.ids[position_] : kNoRow;
    cursor_.advance(job_.steps, span_);
    return row;
  }

  SCHUSS_DEVICE Head load_head(uint32_t position, uint32_t id) const {
    if (id == kNoRow) return {};
    const int64_t* offsets = job_.x.offsets + job_.steps.picks.place(position, id);
    return {id, uint32_t(offsets[1]) - uint32_t(offsets[0]), offsets[0]};
  }

  // Calls visit(column, value) for this lane's entries of a row, from its `first`-th on.
  template <class Visit>
  SCHUSS_DEVICE void walk(const Head& head, uint32_t first, const Visit& visit) const {
    SCHUSS_UNROLL_BY(2)
    for (uint32_t k = first * job_.lanes + member_; k < head.length; k += job_.lanes) {
      visit(job_.x.columns[head.begin + k], job_.x.values[head.begin + k]);
    }
  }

  template <class Visit>
  SCHUSS_DEVICE void walk(const Row& row, const Visit& visit) const {
    SCHUSS_UNROLL
    for (int k = 0; k < kHeld; ++k) {
      if (k * job_.lanes + member_ < row.head.length) visit(row.columns[k], row.values[k]);
    }
    walk(row.head, kHeld, visit);
  }

 private:
  SCHUSS_DEVICE Row load_row(const Head& head) const {
    Row row{head};
    if (head.id == kNoRow) return row;
    const StepsJob<Real>& steps = job_.steps;
    row.target = steps.targets[head.id];
    if (steps.rule.method.has_table() && !steps.repeats) row.stored = steps.table[head.id];
    SCHUSS_UNROLL
    for (int k = 0; k < kHeld; ++k) {
      const uint32_t entry = k * job_.lanes + member_;
      if (entry < head.length) {
        row.columns[k] = job_.x.columns[head.begin + entry];
        row.values[k] = job_.x.values[head.begin + entry];
      }
    }
    return row;
  }

  const SparseJob<Real>& job_;
  uint32_t member_, offset_, span_;
  Cursor cursor_;
  uint32_t position_ = 0, id_ = kNoRow;
  Head head_;
  Row row_;
};

template <class Real>
class SparseSteps {
  using Queue = SparseRowQueue<Real>;
  using Row = typename Queue::Row;

 public:
  SCHUSS_DEVICE explicit SparseSteps(const SparseJob<Real>& job)
      : job_(job), features_(uint32_t(job.x.features)), queue_(job), sums_(job.fixed, features_) {}

  SCHUSS_DEVICE void run() {
    const StepsJob<Real>& steps = job_.steps;
    int64_t time = steps.time;
    for (uint32_t begin = 0; begin < steps.picks.count; begin += steps.batch, ++time) {
      const uint32_t end = smaller(begin + steps.batch, steps.picks.count);
      const Real bias = job_.columns[features_].lazy.u;
      int64_t intercept = 0;
      Row row;
      for (uint32_t at = begin; at < end; at += queue_.span()) {
        row = queue_.next();
        intercept += accumulate(row, bias);
      }
      if (queue_.member() == 0) sums_.add_intercept(intercept);
      sums_.flush();
      if (steps.split) return;
      launch_barrier();
      apply(steps.rule.update(time, end - begin), begin, end, row);
      launch_barrier();
    }
    settle();
  }

 private:
  // Adds a row to the column sums, and returns its term of the intercept's.
  SCHUSS_DEVICE int64_t accumulate(Row& row, Real bias) const {
    const StepsJob<Real>& steps = job_.steps;
    const bool real = row.head.id != kNoRow;
    if (real && steps.repeats) row.stored = steps.table[row.head.id];
    Real score = 0;
    queue_.walk(
        row, [&](uint32_t j, Real value) { score += value * lazy_.weight(job_.columns[j].lazy); });
    score = lane_sum(score, 1, job_.lanes);
    __syncwarp();  // every lane has read the table entry that one now overwrites
    if (!real) return 0;

    const Real units = sums_.units(steps.rule.coefficient(score + bias, row.target, row.stored));
    if (queue_.member() == 0 && steps.rule.method.has_table())
      steps.table[row.head.id] = row.stored;
    if (units == 0) return 0;
    queue_.walk(row,
                [&](uint32_t j, Real value) { sums_.add(j, units, value, job_.columns[j].scale); });
    return std::llrint(units);
  }

  SCHUSS_DEVICE void apply(const Update<Real>& update, uint32_t begin, uint32_t end,
                           const Row& last) {
    lazy_.advance(update);
    if (lazy_.worn()) {
      settle();
      launch_barrier();
    }
    if (grid_thread() + 1 == grid_threads()) {
      LazyColumn<Real>& bias = job_.columns[features_].lazy;
      const Real sum = from_fixed(take(features_), job_.fixed, Real(1));
      job_.steps.rule.for_intercept(update).apply(bias.u, bias.mean, sum);
    }
    const LazyGain<Real> gain = lazy_.gain(update);
    if (job_.sweep) {
      for (uint32_t j = grid_thread(); j < features_; j += grid_threads()) add(gain, j, take(j));
    } else {
      apply_touched(gain, begin, end, last);
    }
  }

  // Many rows may name a column. Whichever thread takes its sum applies it.
  SCHUSS_DEVICE void apply_touched(const LazyGain<Real>& gain, uint32_t begin, uint32_t end,
                                   const Row& last) const {
    const auto claim = [&](uint32_t j, Real) {
      if (!sums_.is_hot(j)) add(gain, j, simt::atomic_take(job_.fixed.sums + j));
    };
    queue_.walk(last, claim);
    for (uint32_t at = begin; at + queue_.span() < end; at += queue_.span()) {
      const uint32_t position = at + queue_.offset();
      queue_.walk(queue_.load_head(position, job_.steps.picks.ids[position]), 0, claim);
    }
    for (uint32_t slot = grid_thread(); slot < job_.fixed.hot_slots; slot += grid_threads()) {
      const uint32_t j = sums_.column_in(slot);
      if (j < features_) add(gain, j, take(j));
    }
  }

  // For a column that only this thread visits.
  SCHUSS_DEVICE int64_t take(uint32_t j) const {
    const int64_t sum = job_.fixed.sums[j];
    if (sum != 0) job_.fixed.sums[j] = 0;
    return sum;
  }

  SCHUSS_DEVICE void add(const LazyGain<Real>& gain, uint32_t j, int64_t sum) const {
    if (sum == 0) return;
    SparseColumn<Real> column = job_.columns[j];
    gain.add(column.lazy, from_fixed(sum, job_.fixed, column.scale));
    job_.columns[j].lazy = column.lazy;
  }

  SCHUSS_DEVICE void settle() {
    for (uint32_t j = grid_thread(); j < features_; j += grid_threads()) {
      lazy_.settle(job_.columns[j].lazy);
    }
    lazy_ = {};
  }

  const SparseJob<Real>& job_;
  uint32_t features_;
  Queue queue_;
  BlockSums sums_;
  Lazy<Real> lazy_;  // every thread advances its own copy
};

template <class Real>
__global__ void __launch_bounds__(kSparseThreads, 1) sparse_steps(SparseJob<Real> job) {
  SparseSteps<Real>(job).run();
}

}  // namespace schuss::gpu
