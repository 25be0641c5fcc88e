// The device tests. The same source runs on the emulator and on a GPU.
#include <gtest/gtest.h>

#include "kernels/math/generator.hpp"
#include "src/backend/cuda/dense_plan.hpp"
#include "src/backend/cuda/options.hpp"
#include "src/base/parallel.hpp"
#include "src/data/synthetic.hpp"
#include "tests/backend/conformance.hpp"
#include "tests/support/device.hpp"

namespace schuss::test {
namespace {

using gpu::DenseShape;
using gpu::SparseShape;

MakeBackend with(const gpu::Options& options) {
  return [shared = std::make_shared<const gpu::Options>(options)](const Problem& problem) {
    return gpu::make_backend(problem, 0, shared, 1);
  };
}

MakeBackend with_plan(std::optional<Plan> plan, std::optional<int64_t> memory = {}) {
  return with({{plan, memory}, {}, {}});
}

Case next_case(const Case& shape, uint64_t& variant) {
  vary_device(++variant);
  return shape.varied(variant);
}

class CudaLayouts : public testing::TestWithParam<Layout> {};
INSTANTIATE_TEST_SUITE_P(, CudaLayouts, testing::Values(Layout::dense, Layout::csr),
                         [](const auto& p) { return p.param == Layout::dense ? "Dense" : "Csr"; });

TEST_P(CudaLayouts, EveryPlanFollowsTheReferenceOnAwkwardShapes) {
  uint64_t variant = 0;
  for (const int64_t width : kAwkwardWidths) {
    for (const Plan plan : {Plan::block, Plan::grid, Plan::split}) {
      const int64_t rows = width > 100 ? 7 : 23;
      for (const int64_t batch : {int64_t{1}, rows / 2, rows}) {
        const Case shape{rows, width, batch, GetParam(), {}, width > 100 ? 0.05 : 0.6};
        expect_steps_match(next_case(shape, variant), with_plan(plan));
      }
    }
  }
}

TEST_P(CudaLayouts, PassesMatchTheReference) {
  uint64_t variant = 100;
  for (const int64_t width : kAwkwardWidths) {
    const Case shape{width > 100 ? 9 : 301, width, width > 100 ? 4 : 128, GetParam(), {}, 0.3};
    expect_passes_match(next_case(shape, variant), with_plan({}));
  }
}

// A third of the memory holds several batches, then barely one, then a few rows of one.
TEST_P(CudaLayouts, StreamedDataFollowsTheReference) {
  uint64_t variant = 200;
  for (const int64_t batch : {3, 11, 40, 97}) {
    for (const int64_t memory : {1500, 6000}) {
      const Case c = next_case({97, 33, batch, GetParam()}, variant);
      const auto make = [&](const Problem& problem) {
        auto backend = with_plan({}, memory)(problem);
        EXPECT_TRUE(backend->plan(batch).ends_with("streamed"));
        return backend;
      };
      expect_epochs_match(c, make);
      expect_passes_match(c, make);
    }
  }
}

TEST_P(CudaLayouts, StopsBetweenBatchesWhenAsked) {
  vary_device(0);
  const reference::Table table = random_table(97, 33, 0.6, Loss::logistic, 0);
  const auto backend = with_plan({}, 1500)(as_problem(table, GetParam(), Precision::float32));
  const Method method{Loss::logistic, Algorithm::saga, {Decay::constant, 0.1}, 0, true, 20};
  int polls = 0;
  EXPECT_EQ(backend->run({method, {}, 0, 97}, [&] { return ++polls == 3; }), 40);
}

TEST_P(CudaLayouts, GeneratesTheSameDataAsTheHost) {
  vary_device(0);
  const bool sparse = GetParam() == Layout::csr;
  const Synthetic recipe{50, 37, sparse ? 9 : 0, sparse ? 2 : 0, Task::regression, 0.5, 3};
  const Dataset host = generate(recipe, Precision::float32, 1);
  const Problem copied{host.matrix.shape(), {}, host.matrix, host.labels.values, {}};
  const auto train = [](const Problem& problem, std::optional<int64_t> memory) {
    const auto backend = with_plan({}, memory)(problem);
    backend->run(
        {{Loss::squared, Algorithm::saga, {Decay::constant, 0.01}, 0, true, 10}, {}, 0, 50}, {});
    return backend->weights();
  };
  const Problem generated{copied.shape, recipe, {}, {}, {}};
  EXPECT_EQ(train(generated, {}), train(copied, {}));
  EXPECT_EQ(train(generated, 3000), train(copied, 3000));
}

// Whatever the planner may pick must work, so this forces an even spread of its candidates.
TEST(CudaDense, CandidateShapesFollowTheReference) {
  uint64_t variant = 300;
  for (const auto& [width, batch] : {std::pair(9, 70), {33, 37}, {300, 20}, {1100, 5}}) {
    for (const int pick : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}) {
      for (int round = 0; round < (on_emulator() ? 1 : 8); ++round) {
        const Case c = next_case({2 * batch + 3, width, batch}, variant);
        const uint32_t bytes = c.precision == Precision::float32 ? 4 : 8;
        const auto shapes = gpu::shapes_for(
            gpu::DenseWork{gpu::runtime::select(0), ceil_div(width * bytes, 16U), bytes, batch});
        const DenseShape shape = shapes[(pick * shapes.size() / 12 + round) % shapes.size()];
        expect_epochs_match(c, with({{}, shape, {}}));
      }
    }
  }
}

TEST(CudaDense, LongRowsFollowTheReference) {
  uint64_t variant = 400;
  for (const uint32_t blocks : {1, 3}) {
    for (const std::optional<Plan> plan : {std::optional<Plan>(), std::optional(Plan::split)}) {
      for (const int64_t batch : {1, 6}) {
        const DenseShape shape{
            .vectors = 0, .rows = gpu::kLongRowsTile, .team = 64, .slices = blocks};
        expect_steps_match(next_case({13, 1001, batch}, variant), with({{plan, {}}, shape, {}}));
      }
    }
  }
}

TEST(CudaSparse, EveryWayToApplyAStepFollowsTheReference) {
  uint64_t variant = 500;
  for (const uint32_t lanes : {2, 8, 32}) {
    for (const uint32_t blocks : {1, 3}) {
      for (const int flags : {0, 1, 2, 3}) {
        const SparseShape shape{lanes, 64, blocks, (flags & 1) != 0, (flags & 2) != 0};
        const Case c = next_case({90, 2500, 41, Layout::csr, {}, 0.008}, variant);
        expect_epochs_match(c, with({{}, {}, shape}));
      }
    }
  }
}

TEST(CudaSparse, LazyWeightsSurviveAStrongPenalty) {
  for (const double l2 : {2.4, 2.5, 4.0}) {
    vary_device(uint64_t(10 * l2));
    Case c{30, 33, 2, Layout::csr, Precision::float64, 0.2};
    c.l2 = l2;
    expect_epochs_match(c, with_plan(Plan::grid));
  }
}

TEST(CudaSparse, ASumThatOverflowsReadsAsDivergence) {
  vary_device(0);
  const reference::Table table = random_table(40, 9, 0.6, Loss::squared, 0);
  const auto backend = with_plan({})(as_problem(table, Layout::csr, Precision::float64));
  backend->run({{Loss::squared, Algorithm::sgd, {Decay::constant, 100}, 0, true, 4}, {}, 0, 40},
               {});
  EXPECT_TRUE(std::isnan(backend->weights().back()));
  backend->restart(Vector(10));
  EXPECT_EQ(backend->weights(), Vector(10));
}

// Many steps on a full grid: the only test of the real memory ordering.
TEST(CudaHardware, LargeRunsMatchTheCpuAndRepeat) {
  if (on_emulator()) GTEST_SKIP() << "needs a real GPU";
  const Synthetic sparse{.rows = 200000, .features = 300000, .nonzeros = 20, .skew = 4};
  for (const auto& [recipe, batch] :
       std::vector<std::pair<Synthetic, int64_t>>{{{200000, 28}, 32},
                                                  {{200000, 28}, 4096},
                                                  {{100000, 784}, 1},
                                                  {{100000, 784}, 256},
                                                  {{100000, 784}, 8192},
                                                  {{20000, 2000}, 32},
                                                  {{4000, 50000}, 16},
                                                  {{4000, 50000}, 1000},
                                                  {{64, 1500001}, 6},
                                                  {sparse, 16},
                                                  {sparse, 512},
                                                  {sparse, 20000}}) {
    const Problem problem{shape_of(recipe, Precision::float64), recipe, {}, {}, {}};
    const auto train = [&, rows = recipe.rows, batch = batch](Backend& backend) {
      const double step = 0.5 * double(rows) / double(problem.shape.entries);
      const Method method{Loss::logistic, Algorithm::saga, {Decay::constant, step}, 0.01, true,
                          batch};
      for (const Sampling sampling : {Sampling::shuffle, Sampling::uniform}) {
        backend.run({method, Sampler(sampling, rows, batch, 1, 0), 0, rows}, {});
      }
      return backend.weights();
    };
    SCOPED_TRACE(testing::Message() << recipe.features << " features, batch " << batch);
    const Vector expected = train(*make_cpu_backend(problem, thread_count(0)));
    const Vector resident = train(*make_cuda_backend(problem, 0, {}, thread_count(0)));
    EXPECT_LE(reference::relative_error(resident, expected), 1e-11);
    EXPECT_TRUE(train(*make_cuda_backend(problem, 0, {}, thread_count(0))) == resident);
    const Config::Cuda half{{}, problem.shape.bytes() / 2};
    const Vector streamed = train(*make_cuda_backend(problem, 0, half, thread_count(0)));
    EXPECT_LE(reference::relative_error(streamed, expected), 1e-11);
  }
}

// The last rows lie past 2³² values. Their sum must be that of the generator's own.
TEST(CudaHardware, ReachesRowsBeyondFourBillionValues) {
  const Synthetic recipe{.rows = 2200000, .features = 2000};
  const Shape shape = shape_of(recipe, Precision::float32);
  if (survey_gpus().gpus[0].memory < 2 * shape.bytes()) GTEST_SKIP() << "needs 35 GB on the GPU";
  const auto backend = make_cuda_backend({shape, recipe, {}, {}, {}}, 0, {}, 1);
  const Method method{Loss::squared, Algorithm::sgd, {Decay::constant, 1}, 0, false, 100};
  backend->run({method, {}, recipe.rows - 100, recipe.rows}, {});
  const Generator generator(recipe);
  Vector expected(recipe.features + 1);
  for (int64_t row = recipe.rows - 100; row < recipe.rows; ++row) {
    const double target = generator.target(row);
    for (int64_t j = 0; j < recipe.features; ++j)
      expected[j] += target * generator.value(row, j) / 100;
  }
  EXPECT_LE(reference::relative_error(backend->weights(), expected), 1e-6);
}

}  // namespace
}  // namespace schuss::test
