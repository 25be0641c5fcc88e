#include <fmt/core.h>

#include <limits>

#include "src/backend/backend.hpp"
#include "src/backend/cpu/dense_stepper.hpp"
#include "src/backend/cpu/sparse_stepper.hpp"
#include "src/base/stopwatch.hpp"
#include "src/data/synthetic.hpp"

namespace schuss {
namespace cpu {
namespace {

// The best of several reads of far more than any cache holds.
double read_bandwidth(int threads) {
  const Buffer<float> values(int64_t{1} << 27);
  parallel_for(values.size(), threads, [&](Range range, int) {
    std::fill(&values[range.begin], &values[range.end], 1.0F);
  });
  double best = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < 8; ++attempt) {
    const Stopwatch clock;
    parallel_for(values.size(), threads, [&](Range range, int) {
      read_through({&values[range.begin], std::size_t(range.size())});
    });
    best = smaller(best, clock.seconds());
  }
  return double(values.size()) * sizeof(float) / best;
}

template <class X>
class CpuBackend final : public Backend {
  using Real = typename X::Real;
  using Stepper = std::conditional_t<X::dense, DenseStepper<Real>, SparseStepper<Real>>;

 public:
  CpuBackend(const X& x, const Problem& problem, int threads)
      : owner_(problem.matrix.owner),
        x_(x),
        threads_(threads),
        targets_(x.rows),
        table_(x.rows),
        scores_(x.rows),
        stepper_(x, threads) {
    for (int64_t row = 0; row < x.rows; ++row) targets_[row] = Real(problem.target(row));
  }

  std::string device() const override { return "cpu"; }

  std::string plan(int64_t batch) const override {
    const int parts = stepper_.parts(batch);
    return fmt::format("{}, {} thread{} per step", X::dense ? instruction_set() : "lazy updates",
                       parts, parts == 1 ? "" : "s");
  }

  int64_t run(const Steps& steps, const ShouldStop& should_stop) override {
    const int64_t batch = steps.method.batch;
    const int64_t window = round_up(window_rows(), batch);
    int64_t position = steps.begin;
    while (position < steps.end && !(should_stop && should_stop())) {
      const Range positions{position, smaller(position + window, steps.end)};
      run_window(steps, positions, steps.time + (position - steps.begin) / batch);
      position = positions.end;
    }
    return position;
  }

  void finish() override {}

  Vector weights() override { return stepper_.weights(); }

  void restart(const Vector& weights) override {
    stepper_.set_weights(weights);
    stepper_.set_mean(Vector(weights.size()));
    std::fill(table_.begin(), table_.end(), Real(0));
  }

  void set_mean(const Vector& mean) override { stepper_.set_mean(mean); }

  void score(const Vector& weights, const Sample& rows) override {
    score_rows(x_, rows, weights.data(), scores_.data(), threads_);
  }

  void score_by_norm() override {
    score_rows(x_, {{}, x_.rows}, nullptr, scores_.data(), threads_);
  }

  RowSums sum(const RowMap& map, const Sample& rows) override {
    return sum_rows(state(), map, rows, threads_);
  }

  Vector combine(const RowMap& map, const Sample& rows) override {
    return combine_rows(x_, state(), map, rows, threads_);
  }

  double bandwidth() override { return read_bandwidth(threads_); }

 private:
  RowState<Real> state() const { return {scores_.data(), targets_.data(), table_.data()}; }

  // Threads that write scattered table entries keep taking cache lines from each other. So with
  // several threads, a window's entries are gathered beforehand, and put back by one.
  void run_window(const Steps& steps, Range positions, int64_t time) {
    const int64_t count = positions.size();
    const bool gather = stepper_.parts(steps.method.batch) > 1 && !steps.sampler.repeats();
    uint32_t* ids = ids_.reserve(count);
    Real* targets = gather ? gathered_targets_.reserve(count) : targets_.data();
    Real* table = gather ? gathered_table_.reserve(count) : table_.data();
    const bool moves_table = gather && steps.method.has_table();
    parallel_for(count, parts_for(count * 32, threads_), [&](Range range, int) {
      list_rows(steps.sampler, positions.begin + range.begin, range.size(), ids + range.begin);
      for (int64_t k = range.begin; gather && k < range.end; ++k) targets[k] = targets_[ids[k]];
      for (int64_t k = range.begin; moves_table && k < range.end; ++k) table[k] = table_[ids[k]];
    });
    stepper_.run({{steps.method, x_.rows}, targets, table, gather}, {ids, count}, time);
    // A table beyond the caches is not fought over.
    parallel_for(moves_table ? count : 0, parts_for(x_.rows, threads_, 1 << 19),
                 [&](Range range, int) {
                   for (int64_t k = range.begin; k < range.end; ++k) table_[ids[k]] = table[k];
                 });
  }

  // Rows between looks at `should_stop`: some tens of milliseconds, and far more work than
  // settling every column.
  int64_t window_rows() const {
    const int64_t bytes = larger<int64_t>((X::dense ? 256 : 64) << 20, 64 * x_.features);
    return larger<int64_t>(1, bytes / row_bytes(x_));
  }

  std::shared_ptr<const void> owner_;
  X x_;
  int threads_;
  Buffer<Real> targets_, table_;
  Buffer<double> scores_;
  Buffer<uint32_t> ids_;
  Buffer<Real> gathered_targets_, gathered_table_;
  Stepper stepper_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(const Problem& problem, int threads) {
  if (problem.synthetic) {
    const Dataset data = generate(*problem.synthetic, problem.shape.precision, threads);
    return make_cpu_backend({problem.shape, {}, data.matrix, data.labels.values, {}}, threads);
  }
  return std::visit(
      [&]<class X>(const X& x) -> std::unique_ptr<Backend> {
        return std::make_unique<cpu::CpuBackend<X>>(x, problem, threads);
      },
      problem.matrix.rows);
}

}  // namespace schuss
