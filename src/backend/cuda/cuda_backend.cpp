#include <fmt/core.h>

#include <limits>

#include "kernels/cuda/maps.hpp"
#include "kernels/cuda/scores.hpp"
#include "src/backend/cuda/dense_engine.hpp"
#include "src/backend/cuda/sparse_engine.hpp"
#include "src/base/stopwatch.hpp"

namespace schuss {
namespace gpu {
namespace {

// The most bytes of X to hold. What is left over serves the launches' working arrays.
int64_t data_budget(const Config::Cuda& settings) {
  const int64_t available = runtime::free_memory();
  const int64_t safe = available - smaller<int64_t>(available / 4, 512 << 20);
  return smaller(safe, settings.memory.value_or(safe));
}

// Bytes read plus bytes written per second, in the best of several large copies.
double copy_bandwidth(const Stream& stream) {
  const int64_t bytes = smaller<int64_t>(runtime::free_memory() / 4, int64_t{1} << 30);
  const auto from = stream.zeros<std::byte>(bytes);
  const DeviceArray<std::byte> to(bytes);
  constexpr int kCopies = 4;
  double best = std::numeric_limits<double>::infinity();
  for (int attempt = 0; attempt < 4; ++attempt) {
    stream.wait();
    const Stopwatch clock;
    for (int k = 0; k < kCopies; ++k) runtime::copy(to.data(), from.data(), bytes, stream.get());
    stream.wait();
    best = smaller(best, clock.seconds());
  }
  return 2.0 * kCopies * double(bytes) / best;
}

template <class Engine>
class CudaBackend final : public Backend {
  using X = typename Engine::X;
  using Real = typename X::Real;

 public:
  // The rest is allocated before the feed, which takes what memory is left.
  CudaBackend(const Problem& problem, int gpu, std::shared_ptr<const Options> options, int threads)
      : options_(std::move(options)),
        context_(gpu),
        rows_(problem.shape.rows),
        targets_(rows_),
        table_(context_.stream.zeros<Real>(rows_)),
        scores_(context_.stream.zeros<double>(rows_)),
        scratch_(1 << 20),
        engine_(context_, problem.shape, *options_),
        score_weights_(context_.stream.zeros<double>(engine_.pitch() + 1)),
        feed_(context_, problem, data_budget(options_->settings), targets_.data(), threads) {
    engine_.survey(feed_, sum({RowMap::Kind::target}, {{}, rows_}).largest);
  }

  std::string device() const override { return fmt::format("cuda:{}", context_.index); }

  std::string plan(int64_t batch) const override {
    const char* name = split_forced() ? "split" : engine_.blocks(batch) == 1 ? "block" : "grid";
    return fmt::format("{} plan, {}, data {}", name, engine_.describe(batch),
                       feed_.resident() ? "resident" : "streamed");
  }

  int64_t run(const Steps& steps, const ShouldStop& should_stop) override {
    const int64_t batch = steps.method.batch;
    const double per_launch = engine_.prepare(steps);
    const int64_t most_rows =
        batch * (split_forced() ? 1 : larger<int64_t>(int64_t(per_launch), 1));
    const Request request{steps.sampler, steps.begin, steps.end, batch, most_rows, should_stop};
    return feed_.visit(request, [&](const Chunk<X>& chunk) { launch(steps, chunk); });
  }

  void finish() override { context_.stream.wait(); }

  Vector weights() override { return engine_.weights(); }

  void restart(const Vector& weights) override {
    engine_.set_weights(weights);
    engine_.set_mean(Vector(weights.size()));
    context_.stream.zero(table_);
  }

  void set_mean(const Vector& mean) override { engine_.set_mean(mean); }

  // The intercept lands in the padding or just after it, where it meets no value but 0.
  void score(const Vector& weights, const Sample& rows) override {
    context_.stream.upload(weights, score_weights_.data());
    launch_scores(score_weights_.data(), weights.back(), rows);
  }

  void score_by_norm() override { launch_scores(nullptr, 0, {{}, rows_}); }

  RowSums sum(const RowMap& map, const Sample& rows) override {
    const Scratch scratch{scratch_.data(), std::size_t(scratch_.size())};
    return Maps<Real>::sum(context_.stream.get(), scratch, state(), map, rows);
  }

  Vector combine(const RowMap& map, const Sample& rows) override {
    const RowSums sums = sum(map, rows);
    engine_.begin_sum(rows.count, sums.largest);
    feed_.visit({.sampler = rows.sampler, .end = rows.count}, [&](const Chunk<X>& chunk) {
      double* coefficients = coefficients_.reserve(chunk.picks.count);
      Maps<Real>::coefficients(context_.stream.get(), state(), map, chunk.picks, coefficients);
      engine_.add_to_sum(chunk, coefficients);
    });
    Vector total = engine_.end_sum();
    total.back() = sums.total();
    return total;
  }

  double combine_error() const override { return engine_.sum_error(); }

  double bandwidth() override { return copy_bandwidth(context_.stream); }

 private:
  bool split_forced() const { return options_->settings.plan == Plan::split; }
  RowState<Real> state() const { return {scores_.data(), targets_.data(), table_.data()}; }

  // Whole batches run fused. A batch that comes in parts is accumulated, then applied.
  void launch(const Steps& steps, const Chunk<X>& chunk) {
    const int64_t batch = steps.method.batch;
    const int64_t step = (chunk.begin - steps.begin) / batch;
    const bool split = split_forced() || !chunk.whole_batches;
    const Rule<Real> rule(steps.method, rows_);
    const bool repeats = steps.sampler.repeats() && steps.method.has_table();
    engine_.launch(
        {chunk.picks, rule, steps.time + step, split ? chunk.picks.count : uint32_t(batch), split,
         repeats, targets_.data(), table_.data()},
        chunk.x);

    const int64_t first = steps.begin + step * batch;
    const int64_t rows = smaller(batch, steps.end - first);
    if (split && chunk.begin + chunk.picks.count == first + rows) {
      engine_.apply(rule, rule.update(steps.time + step, uint32_t(rows)));
    }
  }

  void launch_scores(const double* weights, double bias, const Sample& rows) {
    const uint32_t lanes = engine_.score_lanes();
    feed_.visit({.sampler = rows.sampler, .end = rows.count}, [&](const Chunk<X>& chunk) {
      context_.stream.launch(scores_kernel<X>(),
                             context_.spread(int64_t{chunk.picks.count} * lanes),
                             {chunk.x, chunk.picks, weights, bias, scores_.data(), lanes});
    });
  }

  std::shared_ptr<const Options> options_;
  Context context_;
  int64_t rows_;
  DeviceArray<Real> targets_, table_;
  DeviceArray<double> scores_, coefficients_;
  DeviceArray<char> scratch_;
  Engine engine_;
  DeviceArray<double> score_weights_;
  Feed<X> feed_;
};

template <class Real, class... Args>
std::unique_ptr<Backend> make(const Problem& problem, const Args&... args) {
  if (problem.shape.layout == Layout::dense) {
    return std::make_unique<CudaBackend<DenseEngine<Real>>>(problem, args...);
  }
  return std::make_unique<CudaBackend<SparseEngine<Real>>>(problem, args...);
}

}  // namespace

std::unique_ptr<Backend> make_backend(const Problem& problem, int gpu,
                                      const std::shared_ptr<const Options>& options, int threads) {
  if (problem.shape.precision == Precision::float32) {
    return make<float>(problem, gpu, options, threads);
  }
  return make<double>(problem, gpu, options, threads);
}

}  // namespace gpu

std::unique_ptr<Backend> make_cuda_backend(const Problem& problem, int gpu,
                                           const Config::Cuda& settings, int threads) {
  auto options = std::make_shared<gpu::Options>();
  options->settings = settings;
  return gpu::make_backend(problem, gpu, options, threads);
}

}  // namespace schuss
