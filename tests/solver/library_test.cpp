// The library as its users call it.
#include <gtest/gtest.h>

#include <numeric>

#include "schuss/schuss.hpp"
#include "tests/support/device.hpp"
#include "tests/support/tables.hpp"

namespace schuss::test {
namespace {

Config on(const char* device, const std::vector<std::string>& settings = {}) {
  return parse_config(std::string(R"({"device": ")") + device + "\"}", settings);
}

Vector with_bias(const Model& model) {
  Vector weights = model.weights;
  weights.push_back(model.bias);
  return weights;
}

// Gradient descent for long enough that nothing is left to gain.
double optimum(const reference::Table& table, Loss loss, double l2, bool intercept) {
  reference::Solver solver{table, loss, false, l2, intercept};
  std::vector<uint32_t> all(table.y.size());
  std::iota(all.begin(), all.end(), 0);
  const bool smooth = loss != Loss::hinge;
  double best = HUGE_VAL;
  for (int t = 0; t < 3000; ++t) {
    solver.step(all, smooth ? 0.4 : std::pow(0.996, t));
    best = std::min(best, reference::objective(table, loss, l2, solver.w));
  }
  return best;
}

TEST(Train, TheGapIsNeverBelowTheTrueErrorAndTheObjectiveIsTheModels) {
  for (uint64_t seed = 0; seed < 36; ++seed) {
    SCOPED_TRACE(seed);
    vary_device(seed);
    Config config = on(seed % 5 == 0 ? "cuda" : "cpu", {"model.l2=0.03"});
    const auto loss = Loss(seed % 3);
    config.model.loss = loss;
    config.model.intercept = seed % 4 != 0;
    config.seed = seed;
    const auto table = random_table(40, int64_t(1 + seed % 7), 0.6, loss, seed);
    const Matrix matrix = as_matrix(table, Layout(seed % 2), Precision::float32);
    const Dataset data = view_dataset(matrix.rows, table.y);
    const double best = optimum(table, loss, 0.03, config.model.intercept);
    for (const int64_t epochs : {1, 5, 300}) {
      config.stop.epochs = epochs;
      const Result result = train(config, data);
      const double objective =
          reference::objective(table, loss, 0.03, with_bias(result.model.value()));
      EXPECT_NEAR(result.last.objective, objective, 1e-13);
      EXPECT_GE(result.last.gap.value_or(HUGE_VAL), objective / best - 1 - 1e-14);
      EXPECT_EQ(result.status == Status::converged, result.last.gap.value_or(1) <= 1e-6);
      if (epochs < 300) continue;
      EXPECT_LE(objective / best - 1, loss == Loss::hinge ? 2e-2 : 1e-6);
      EXPECT_TRUE(loss == Loss::hinge || result.status == Status::converged);
    }
  }
}

TEST(Train, LeavesTheCallersArraysAlone) {
  const std::vector<double> x{1, 99, -1, 99}, y{1, 0};  // a pitch of 2, and another precision
  for (const char* device : {"cpu", "cuda"}) {
    std::vector<double> buffer = x;
    const Dataset data = view_dataset(DenseRows<double>{buffer.data(), 2, 1, 2}, y);
    const Config config = on(device, {"model.l2=0.1", "stop.tolerance=1e-10"});
    const Model first = train(config, data).model.value();
    EXPECT_NEAR(first.weights.at(0), 1.633506, 2e-5);
    EXPECT_EQ(train(config, data).model.value().weights, first.weights);
    EXPECT_EQ(buffer, x);
  }
}

TEST(Train, StopsWhenAskedAndKeepsTheModel) {
  int checks = 0;
  Hooks hooks;
  hooks.progress = [&](const Check&) { ++checks; };
  hooks.interrupted = [&] { return checks == 3; };
  const Result result = train(on("cpu"), read_dataset(Synthetic{}), hooks);
  EXPECT_EQ(result.status, Status::interrupted);
  EXPECT_EQ(result.last.epoch, 2);
  EXPECT_GT(evaluate(result.model.value(), read_dataset(Synthetic{.draw = 1})).at("accuracy"), 0.8);
}

TEST(Train, RefusesBadStructsAsItRefusesBadFiles) {
  Config config;
  config.solver.batch_size = 0;
  EXPECT_THROW(train(config, read_dataset(Synthetic{})), InputError);

  const std::vector<int64_t> offsets{0, 2};
  const std::vector<float> values{1, 2};
  for (const std::vector<uint32_t>& columns : {std::vector<uint32_t>{1, 0}, {1, 1}, {0, 2}}) {
    EXPECT_THROW(view_dataset(CsrRows<float>{offsets.data(), columns.data(), values.data(), 1, 2}),
                 InputError);
  }
  const DenseRows<float> rows{values.data(), 2, 1, 1};
  EXPECT_THROW(view_dataset(rows, std::vector<double>{1, 0, 1}), InputError);
  EXPECT_THROW(train({}, view_dataset(rows)), InputError);
}

TEST(Train, Float32SumsDoNotSaturate) {
  const int64_t rows = int64_t{1} << 25;
  const std::vector<float> ones(rows, 1);
  const Dataset data =
      view_dataset(DenseRows<float>{ones.data(), rows, 1, 1}, std::vector<double>(rows, 1));
  // One full step of size 1/2 on the weight and on the intercept fits the targets exactly.
  const Config config = on("cpu", {"model.loss=squared", "model.l2=0", "threads=1", "stop.epochs=1",
                                   R"(solver={"algorithm": "sgd", "batch_size": 33554432,
                                              "sampling": "sequential", "schedule": {"step": 0.5}})"});
  EXPECT_EQ(with_bias(train(config, data).model.value()), (Vector{0.5, 0.5}));
}

}  // namespace
}  // namespace schuss::test
