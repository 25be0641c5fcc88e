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
    const RowRule<Real> rule{{steps.method, x_.rows}, targets_.data(), table_.data()};
    const int64_t batch = steps.method.batch;
    const int64_t window = smaller(round_up(window_rows(), batch), steps.end - steps.begin);
    if (ids_.size() < window) ids_ = Buffer<uint32_t>(window);

    int64_t position = steps.begin;
    while (position < steps.end && !(should_stop && should_stop())) {
      const int64_t count = smaller(window, steps.end - position);
      parallel_for(count, parts_for(count * 16, threads_), [&](Range range, int) {
        const Sampler sampler = steps.sampler;
        for (int64_t k = range.begin; k < range.end; ++k) ids_[k] = sampler.row(position + k);
      });
      stepper_.run(rule, {ids_.data(), count}, steps.time + (position - steps.begin) / batch);
      position += count;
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
