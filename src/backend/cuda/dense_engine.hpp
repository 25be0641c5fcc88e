// The model's state on the device for dense rows, and the launches that change it.
#pragma once

#include <fmt/core.h>

#include "src/backend/cuda/dense_plan.hpp"
#include "src/backend/cuda/feed.hpp"
#include "src/backend/cuda/options.hpp"
#include "src/backend/cuda/packing.hpp"
#include "src/backend/cuda/planning.hpp"

namespace schuss::gpu {

template <class Real>
class DenseEngine {
  using Kernels = DenseKernels<Real>;

 public:
  using X = DenseRows<Real>;

  DenseEngine(const Context& context, const Shape& shape, const Options& options)
      : context_(context),
        options_(options),
        features_(shape.features),
        width_(uint32_t(pitch() / Vec<Real>::kSize)),
        weights_(context.stream.zeros<Vec<Real>>(width_ + 1)),
        mean_(context.stream.zeros<Vec<Real>>(width_ + 1)),
        gradient_(context.stream.zeros<Vec<Real>>(width_ + 1)),
        partials_(width_ + 1),
        total_(pitch() / 2) {}

  void survey(Feed<X>& /*feed*/, double /*largest_target*/) {}

  int64_t pitch() const { return device_pitch<Real>(features_); }
  uint32_t score_lanes() const { return power_of_two(width_ / 2.0, 1, kWarp); }

  // Plans the steps that follow, and returns how many one launch should take.
  double prepare(const Steps& steps) {
    const Method& method = steps.method;
    if (method.batch != planned_batch_ || options_.dense_shape) shape_ = shape_for(method.batch);
    planned_batch_ = method.batch;
    return steps_per_launch(work(method.batch), shape_);
  }

  std::string describe(int64_t batch) const {
    const DenseShape shape = shape_for(batch);
    return fmt::format("{} × {} threads, {} to a row", shape.blocks(), shape.threads(),
                       shape.team * shape.slices);
  }
  uint32_t blocks(int64_t batch) const { return shape_for(batch).blocks(); }

  // With steps.split, adds the rows to the gradient that `apply` takes.
  void launch(const StepsJob<Real>& steps, const X& x) {
    const uint32_t vectors = width_ + 1;
    Partials<Real> partials{partials_.reserve(int64_t{shape_.groups} * vectors), shape_.groups,
                            vectors,
                            lanes_for(shape_.groups, vectors, shape_.blocks() * shape_.threads())};
    Real* scores = scores_.reserve(int64_t{2} * shape_.slices * shape_.span());
    const Launch launch{shape_.blocks(), shape_.threads(), DenseShared(shape_, sizeof(Real)).end,
                        shape_.blocks() > 1};
    context_.stream.launch(Kernels::steps(shape_), launch,
                           {steps, x, shape_, weights_.data(), mean_.data(), partials, scores});
    if (steps.split) reduce(partials, gradient_.data());
  }

  void apply(const Rule<Real>& rule, const Update<Real>& update) {
    context_.stream.launch(
        Kernels::apply(), context_.spread(width_ + 1),
        {rule, update, width_ + 1, weights_.data(), mean_.data(), gradient_.data()});
  }

  Vector weights() const {
    const auto padded = context_.stream.download<Real>(weights_.data(), pitch() + 1);
    Vector result(padded.begin(), padded.begin() + features_ + 1);
    result.at(features_) = padded.at(pitch());
    return result;
  }
  void set_weights(const Vector& values) { upload(values, weights_); }
  void set_mean(const Vector& values) { upload(values, mean_); }

  void begin_sum(int64_t /*rows*/, double /*largest_coefficient*/) { context_.stream.zero(total_); }

  void add_to_sum(const Chunk<X>& chunk, const double* coefficients) {
    if (width_ == 0) return;
    constexpr uint32_t kThreads = 256;
    const uint32_t width = power_of_two(width_, 1, kWarp);
    const uint32_t strips = ceil_div(width_, width);
    const uint32_t useful = ceil_div(chunk.picks.count, 8 * kThreads / width);
    const uint32_t parts = std::clamp(8 * context_.limits.multiprocessors / strips, 1U, useful);
    const auto vectors = uint32_t(total_.size());
    const Partials<double> partials{sum_partials_.reserve(int64_t{parts} * vectors), parts, vectors,
                                    0};
    context_.stream.launch(Kernels::combine(),
                           {strips * parts, kThreads, kThreads * Vec<Real>::kSize * 8},
                           {chunk.x, chunk.picks, coefficients, width, partials});
    reduce(partials, total_.data());
  }

  // One number per feature, then room for the intercept's.
  Vector end_sum() {
    Vector result = context_.stream.download<double>(total_.data(), features_);
    result.push_back(0);
    return result;
  }
  double sum_error() const { return 0; }

 private:
  DenseWork work(int64_t batch) const { return {context_.limits, width_, sizeof(Real), batch}; }

  DenseShape shape_for(int64_t batch) const {
    if (options_.dense_shape) return *options_.dense_shape;
    return choose_shape(work(batch), options_.settings.plan);
  }

  // Lanes that share one vector's sum: as many as have partials to read and threads to run on.
  static uint32_t lanes_for(uint32_t parts, uint32_t vectors, uint32_t threads) {
    return power_of_two(smaller(parts / 2.0, threads / 2.0 / vectors), 1, kWarp);
  }

  template <class Sum>
  void reduce(Partials<Sum> partials, Vec<Sum>* total) const {
    const Launch launch =
        context_.spread(int64_t{partials.vectors} * smaller(partials.count, kWarp));
    partials.lanes = lanes_for(partials.count, partials.vectors, launch.blocks * launch.threads);
    context_.stream.launch(DenseKernels<Sum>::reduce(), launch, {partials, total});
  }

  void upload(const Vector& values, const DeviceArray<Vec<Real>>& to) const {
    std::vector<Real> padded(pitch() + 1);
    std::copy_n(values.begin(), features_, padded.begin());
    padded.back() = Real(values.back());
    context_.stream.upload(padded, to.data());
  }

  const Context& context_;
  const Options& options_;
  int64_t features_;
  uint32_t width_;  // vectors per row
  DeviceArray<Vec<Real>> weights_, mean_, gradient_, partials_;
  DeviceArray<Real> scores_;
  DeviceArray<Vec<double>> total_, sum_partials_;
  DenseShape shape_;
  int64_t planned_batch_ = 0;
};

}  // namespace schuss::gpu
