// The model's state on the device for CSR rows, and the launches that change it.
#pragma once

#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "kernels/cuda/maps.hpp"
#include "src/backend/cuda/feed.hpp"
#include "src/backend/cuda/options.hpp"
#include "src/backend/cuda/planning.hpp"
#include "src/backend/cuda/sparse_plan.hpp"

namespace schuss::gpu {

template <class Real>
class SparseEngine {
  using Kernels = SparseKernels<Real>;

 public:
  using X = CsrRows<Real>;

  SparseEngine(const Context& context, const Shape& shape, const Options& options)
      : context_(context),
        options_(options),
        rows_(shape.rows),
        features_(uint32_t(shape.features)),
        row_entries_(double(shape.entries) / double(shape.rows)),
        columns_(features_ + 1),
        sums_(context.stream.zeros<int64_t>(features_ + 1)),
        staging_(features_ + 1),
        overflowed_(context.stream.zeros<uint32_t>(1)),
        hot_(power_of_two(features_, 1, 2048)) {}

  // Learns each column's range, and which columns are common.
  void survey(Feed<X>& feed, double largest_target) {
    largest_target_ = largest_target;
    const StreamHandle stream = context_.stream.get();
    context_.stream.zero(staging_);
    auto* exponents = reinterpret_cast<uint32_t*>(staging_.data());
    const ColumnSurvey survey{exponents, exponents + features_};
    feed.visit({.sampler = {}, .end = rows_}, [&](const Chunk<X>& chunk) {
      Maps<Real>::survey_columns(stream, chunk.x, chunk.picks, survey);
    });
    Maps<Real>::start_columns(stream, features_, exponents, columns_.data());

    const auto uses = context_.stream.download<uint32_t>(survey.uses, features_);
    const auto sizes = context_.stream.download<uint32_t>(survey.exponents, features_);
    std::vector<uint32_t> hot(hot_.size(), kNoRow);
    for (uint32_t j = 0; j < features_; ++j) {
      uint32_t& holder = hot[j & (hot.size() - 1)];
      if (holder == kNoRow || uses[j] > uses[holder]) holder = j;
      if (uses[j] > 0) spread_ = std::hypot(spread_, uses[j] / column_scale<Real>(sizes[j]));
    }
    context_.stream.upload(hot, hot_.data());
  }

  int64_t pitch() const { return features_; }
  uint32_t score_lanes() const { return power_of_two(row_entries_ / 2, 1, kWarp); }

  // Plans the steps that follow, and returns how many one launch should take.
  double prepare(const Steps& steps) {
    const Method& method = steps.method;
    shape_ = shape_for(method.batch);
    // A classifier's slope is at most 1. A residual 65,536 times any target means divergence.
    const double limit = classifies(method.loss) ? 2 : 65536 * largest_target_;
    fixed_ = fixed_point(method.batch, limit, shape_.hot);
    return smaller(steps_per_launch(work(method.batch), shape_),
                   Lazy<Real>::lifetime(method.schedule.at<double>(steps.time), method.l2));
  }

  std::string describe(int64_t batch) const {
    const SparseShape shape = shape_for(batch);
    return fmt::format("{} × {} threads, {} to a row", shape.blocks(), shape.threads, shape.lanes);
  }
  uint32_t blocks(int64_t batch) const { return shape_for(batch).blocks(); }

  // With steps.split, adds the rows to the sums that `apply` takes.
  void launch(const StepsJob<Real>& steps, const X& x) {
    const Launch launch{shape_.blocks(), shape_.threads, fixed_.shared_bytes(),
                        shape_.blocks() > 1};
    context_.stream.launch(
        Kernels::steps(), launch,
        {steps, x, columns_.data(), lazy_.data(), fixed_, shape_.lanes, shape_.sweep});
    if (steps.split) return;
    context_.stream.launch(Kernels::settle(), context_.spread(features_),
                           {features_, columns_.data(), lazy_.data()});
  }

  void apply(const Rule<Real>& rule, const Update<Real>& update) {
    context_.stream.launch(Kernels::apply(), context_.spread(features_ + 1),
                           {rule, update, features_, columns_.data(), fixed_});
  }

  // After an overflow the weights are not those of the method, so they read as diverged.
  Vector weights() const {
    Maps<Real>::read_weights(context_.stream.get(), features_, columns_.data(), staging_.data());
    Vector result = context_.stream.download<double>(staging_.data(), features_ + 1);
    if (context_.stream.download<uint32_t>(overflowed_.data(), 1)[0] != 0) {
      result.back() = std::numeric_limits<double>::quiet_NaN();
    }
    return result;
  }
  void set_weights(const Vector& values) {
    context_.stream.zero(overflowed_);
    upload(values, false);
  }
  void set_mean(const Vector& values) { upload(values, true); }

  void begin_sum(int64_t rows, double largest_coefficient) {
    fixed_ = fixed_point(rows, largest_coefficient, true, 960);
  }

  void add_to_sum(const Chunk<X>& chunk, const double* coefficients) {
    const uint32_t lanes = score_lanes();
    const Launch launch =
        context_.spread(int64_t{chunk.picks.count} * lanes / 4, fixed_.shared_bytes());
    context_.stream.launch(Kernels::combine(), launch,
                           {chunk.x, chunk.picks, coefficients, columns_.data(), fixed_, lanes});
  }

  // One number per feature, then room for the intercept's.
  Vector end_sum() {
    context_.stream.launch(Kernels::collect(), context_.spread(features_),
                           {features_, columns_.data(), fixed_, staging_.data()});
    return context_.stream.download<double>(staging_.data(), features_ + 1);
  }
  // Each entry is rounded by at most half a unit.
  double sum_error() const { return spread_ / fixed_.gain / 2; }

 private:
  SparseWork work(int64_t batch) const { return {context_.limits, features_, row_entries_, batch}; }

  SparseShape shape_for(int64_t batch) const {
    if (options_.sparse_shape) return *options_.sparse_shape;
    return choose_shape(work(batch), options_.settings.plan);
  }

  // Room for `rows` coefficients up to `limit`. The gain's exponent stays within `range`.
  FixedPoint fixed_point(int64_t rows, double limit, bool hot,
                         int range = std::numeric_limits<Real>::max_exponent - 2) const {
    const double most = std::clamp(limit * double(rows), 1e-300, 1e300);
    const int exponent = std::clamp(61 - std::ilogb(most), -range, range);
    return {sums_.data(), std::ldexp(1.0, exponent),      limit, overflowed_.data(),
            hot_.data(),  hot ? uint32_t(hot_.size()) : 0};
  }

  void upload(const Vector& values, bool mean) {
    context_.stream.upload(values, staging_.data());
    Maps<Real>::write_field(context_.stream.get(), features_, staging_.data(), mean,
                            columns_.data());
  }

  const Context& context_;
  const Options& options_;
  int64_t rows_;
  uint32_t features_;
  double row_entries_;
  double largest_target_ = 0;
  double spread_ = 0;  // the norm over the columns of entries / scale
  DeviceArray<SparseColumn<Real>> columns_;
  DeviceArray<Lazy<Real>> lazy_{1};
  DeviceArray<int64_t> sums_;
  DeviceArray<double> staging_;
  DeviceArray<uint32_t> overflowed_, hot_;
  SparseShape shape_;
  FixedPoint fixed_{};
};

}  // namespace schuss::gpu
