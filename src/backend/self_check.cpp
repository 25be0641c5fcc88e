#include "src/backend/self_check.hpp"

#include <fmt/core.h>

#include "schuss/error.hpp"
#include "src/base/names.hpp"
#include "src/data/synthetic.hpp"

namespace schuss {
namespace {

struct Case {
  const char* name;
  Synthetic recipe;
  int64_t batch;
  Config::Cuda settings;
};

std::vector<Case> cases() {
  const Synthetic narrow{.rows = 300, .features = 33};
  const Synthetic sparse{.rows = 1100, .features = 3000, .nonzeros = 9, .skew = 2};
  return {{"dense, one row a step", {.rows = 300, .features = 7}, 1, {Plan::block, {}}},
          {"dense, block", narrow, 37, {Plan::block, {}}},
          {"dense, grid", narrow, 128, {Plan::grid, {}}},
          {"dense, split", narrow, 128, {Plan::split, {}}},
          {"dense, streamed", narrow, 37, {{}, 30000}},
          {"dense, medium, block", {.rows = 12, .features = 1000}, 4, {Plan::block, {}}},
          {"dense, wide, block", {.rows = 12, .features = 2040}, 4, {Plan::block, {}}},
          {"dense, wider, block", {.rows = 12, .features = 4000}, 4, {Plan::block, {}}},
          {"dense, long rows, block", {.rows = 12, .features = 9000}, 5, {Plan::block, {}}},
          {"dense, long rows, grid", {.rows = 12, .features = 9000}, 5, {Plan::grid, {}}},
          {"CSR, block", sparse, 37, {Plan::block, {}}},
          {"CSR, grid", sparse, 1024, {Plan::grid, {}}},
          {"CSR, split", sparse, 128, {Plan::split, {}}},
          {"CSR, streamed", sparse, 37, {{}, 30000}}};
}

// Two epochs of SAGA, then one of each pass. Returns every vector that they give.
std::vector<Vector> exercise(Backend& backend, const Case& c) {
  const int64_t rows = c.recipe.rows;
  const Sample all{{}, rows};
  backend.score_by_norm();
  const double norm = backend.sum({RowMap::Kind::score}, all).largest;
  const Method method{Loss::logistic, Algorithm::saga, {Decay::constant, 1 / norm}, 0.01,
                      true,           c.batch};
  for (int64_t epoch = 0; epoch < 2; ++epoch) {
    backend.run({method, Sampler(Sampling::shuffle, rows, c.batch, 1, epoch), 0, rows}, {});
  }
  const Vector weights = backend.weights();
  backend.score(weights, all);
  const RowMap loss{RowMap::Kind::loss, method.loss};
  return {{norm},
          weights,
          {backend.sum(loss, all).value},
          backend.combine({RowMap::Kind::slope, method.loss}, all)};
}

// The largest of ‖a - b‖ / ‖b‖, or NaN.
double difference(const std::vector<Vector>& a, const std::vector<Vector>& b) {
  double worst = 0;
  for (std::size_t k = 0; k < a.size(); ++k) {
    double error = 0, size = 0;
    for (std::size_t j = 0; j < a[k].size(); ++j) {
      error = std::hypot(error, a[k][j] - b[k][j]);
      size = std::hypot(size, b[k][j]);
    }
    if (std::isnan(error)) return error;
    worst = larger(worst, error / size);
  }
  return worst;
}

KernelCheck compare(const Gpu& gpu, const Case& c, Precision precision) {
  KernelCheck check{fmt::format("{}, {}", c.name, name_of(precision)), false, ""};
  Problem problem;
  problem.shape = shape_of(c.recipe, precision);
  problem.synthetic = c.recipe;
  try {
    const double error =
        difference(exercise(*make_cuda_backend(problem, gpu.index, c.settings, 1), c),
                   exercise(*make_cpu_backend(problem, 1), c));
    // Some hundreds of steps, each rounded in another order.
    check.passed = error <= (precision == Precision::float32 ? 2e-5 : 1e-12);
    check.detail = fmt::format("differs from the CPU by {:.1e}", error);
  } catch (const RunError& error) {
    check.detail = error.what();
  }
  return check;
}

}  // namespace

void check_kernels(const Gpu& gpu, const std::function<void(const KernelCheck&)>& report) {
  for (const Case& c : cases()) {
    for (const Precision precision : {Precision::float32, Precision::float64}) {
      report(compare(gpu, c, precision));
    }
  }
}

}  // namespace schuss
