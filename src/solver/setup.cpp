#include "src/solver/setup.hpp"

#include <bit>

#include "src/base/fail.hpp"
#include "src/base/parallel.hpp"

namespace schuss {
namespace {

std::unique_ptr<Backend> open_backend(const Config& config, const Problem& problem,
                                      const Notify& notify) {
  const int threads = thread_count(config.threads.value_or(0));
  const std::optional<Gpu> gpu = choose_gpu(config, notify);
  return gpu ? make_cuda_backend(problem, gpu->index, config.cuda, threads)
             : make_cpu_backend(problem, threads);
}

struct Smoothness {
  double row;    // Lmax
  double whole;  // L
};

// Batches are free up to Lmax/L rows, since the step grows with them. Beyond that they still cost
// few epochs while each keeps several times L/l2 steps.
int64_t automatic_batch(int64_t rows, double l2, Smoothness smoothness) {
  const double wanted = larger(4 * smoothness.row, double(rows) * l2 / 4) / smoothness.whole;
  const double most = larger(1.0, double(rows) / 32);
  return int64_t(std::bit_floor(uint64_t(smaller(most, larger(8.0, wanted)))));
}

// min(1/L(b), b/(2 Lmax)), where L(b) is the expected smoothness of b rows drawn without
// replacement (Gazagnadou, Gower and Salmon, 2019).
double automatic_step(int64_t rows, int64_t batch, Smoothness smoothness) {
  const auto n = double(rows), b = double(batch);
  const double whole_share = batch == 1 ? 0 : n * (b - 1) / (b * (n - 1));
  const double at_batch = whole_share * smoothness.whole + (1 - whole_share) * smoothness.row;
  return smaller(1 / at_batch, b / (2 * smoothness.row));
}

Smoothness measure_smoothness(Passes& passes, const Config& config, const std::string& name) {
  const std::optional<int64_t> batch = config.solver.batch_size;
  const double row = passes.row_smoothness();
  if (row == 0) return {1, 1};  // nothing can move, so any step will do
  if (row > (config.precision == Precision::float32 ? 1e30 : 1e140)) {
    refuse("model.l2 or a value in {} is too large for any step in this precision; scale it down",
           name);
  }
  if (batch == 1) return {row, row};
  const int64_t sample = larger<int64_t>(4096, 4 * smaller(batch.value_or(1), kMaxRows));
  return {row, larger(passes.smoothness(sample, config.seed), row * 1e-12)};
}

Method choose_method(const Config& config, const Objective& objective, Passes& passes,
                     const std::string& name, const Notify& notify) {
  const Config::Solver& solver = config.solver;
  const Model& model = objective.model;
  const int64_t rows = objective.problem.shape.rows;
  Smoothness smoothness{};
  if (!solver.batch_size || !solver.schedule.step)
    smoothness = measure_smoothness(passes, config, name);

  int64_t batch =
      solver.batch_size ? *solver.batch_size : automatic_batch(rows, model.l2, smoothness);
  if (batch > rows && notify) {
    notify(fmt::format("solver.batch_size is {}, but there are {} rows; each step takes them all",
                       batch, rows));
  }
  batch = smaller(batch, rows);

  Schedule schedule{solver.schedule.type, 1, solver.schedule.offset.value_or(1)};
  // An automatic step is the first one taken, whatever the offset.
  schedule.step = solver.schedule.step
                      ? *solver.schedule.step
                      : automatic_step(rows, batch, smoothness) / schedule.at<double>(0);
  return {model.loss,      solver.algorithm.value_or(Algorithm::saga),
          schedule,        model.l2,
          model.intercept, batch};
}

}  // namespace

Setup::Setup(const Config& config, const Dataset& data, const Notify& notify)
    : objective(define_objective(config, data)),
      backend(open_backend(config, objective.problem, notify)),
      passes(*backend, objective.problem.shape, objective.model),
      method(choose_method(config, objective, passes, data.name, notify)),
      choices{method.loss,
              method.l2,
              method.algorithm,
              method.batch,
              method.schedule.step,
              backend->device(),
              backend->plan(method.batch),
              objective.problem.shape,
              thread_count(config.threads.value_or(0))},
      sampling(config.solver.sampling),
      seed(config.seed) {
  if (choices.shape.features == 0 && notify)
    notify(data.name + " has labels but no features, so only the intercept is fitted");
}

Steps Setup::epoch(int64_t index) const {
  const int64_t rows = choices.shape.rows;
  return {method, Sampler(sampling, rows, method.batch, seed, index), 0, rows,
          index * ceil_div(rows, method.batch)};
}

}  // namespace schuss
