#include "tests/backend/conformance.hpp"

#include <gtest/gtest.h>

#include <numeric>

#include "src/base/names.hpp"

namespace schuss::test {
namespace {

constexpr double kStep = 0.4, kOffset = 2;
constexpr int kEpochs = 2;

// A step rounds each weight a few times, and these runs have at most some hundreds of steps.
double tolerance(const Case& c) {
  if (c.precision == Precision::float32) return 1e-5;
  // On the GPU, CSR sums of unbounded slopes keep about 40 bits.
  return c.layout == Layout::csr && c.loss == Loss::squared ? 1e-10 : 1e-13;
}

// Runs a backend and the reference side by side.
class Pair {
 public:
  Pair(const Case& c, const reference::Table& table, const MakeBackend& make)
      : case_(c),
        backend_(make(as_problem(table, c.layout, c.precision))),
        reference_{table, c.loss, c.algorithm == Algorithm::saga, c.l2, c.intercept} {}

  // Advances `rows_per_call` at a time, comparing after each call. Returns the last weights.
  Vector run(int64_t rows_per_call) {
    const Case& c = case_;
    const Method method{c.loss, c.algorithm, {c.decay, kStep, kOffset}, c.l2, c.intercept, c.batch};
    Vector weights;
    for (int epoch = 0; epoch < kEpochs; ++epoch) {
      const Sampler sampler(c.sampling, c.rows, c.batch, c.seed, epoch);
      for (int64_t begin = 0; begin < c.rows; begin += rows_per_call) {
        const int64_t end = std::min(begin + rows_per_call, c.rows);
        EXPECT_EQ(backend_->run({method, sampler, begin, end, time_}, {}), end);
        step_reference(sampler, begin, end);
        weights = backend_->weights();
        const double error = reference::relative_error(weights, reference_.w);
        EXPECT_LE(error, tolerance(c))
            << "after step " << time_ << " on " << backend_->plan(c.batch);
        if (!(error <= tolerance(c))) return weights;
      }
    }
    return weights;
  }

  Backend& backend() { return *backend_; }
  const reference::Solver& expected() const { return reference_; }

 private:
  void step_reference(const Sampler& sampler, int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += case_.batch, ++time_) {
      std::vector<uint32_t> batch;
      for (int64_t k = first; k < std::min(first + case_.batch, end); ++k)
        batch.push_back(sampler.row(k));
      const double power = case_.decay == Decay::constant  ? 0
                           : case_.decay == Decay::inverse ? 1
                                                           : 0.5;
      const double size = kStep / std::pow(double(time_) + kOffset, power);
      reference_.step(batch, size * double(batch.size()) / double(case_.batch));
    }
  }

  const Case& case_;
  std::unique_ptr<Backend> backend_;
  reference::Solver reference_;
  int64_t time_ = 0;
};

reference::Table table_for(const Case& c) {
  return random_table(c.rows, c.features, c.density, c.loss, c.seed);
}

Vector combination(const reference::Table& table, const Sample& rows,
                   const std::function<double(uint32_t)>& coefficient) {
  Vector total(table.x[0].size());
  for (int64_t k = 0; k < rows.count; ++k) {
    const uint32_t i = rows.sampler.row(k);
    const double factor = coefficient(i);
    for (std::size_t j = 0; j < total.size(); ++j) total[j] += factor * table.x[i][j];
  }
  return total;
}

void expect_loss_pass(Backend& backend, const Case& c, const reference::Table& table,
                      const Vector& w, const Sample& rows) {
  backend.score(w, rows);
  double loss = 0;
  const Vector gradient = combination(table, rows, [&](uint32_t i) {
    const double z = reference::dot(table.x[i], w);
    loss += reference::loss(c.loss, z, table.y[i]);
    return reference::slope(c.loss, z, table.y[i]);
  });
  const RowMap map{RowMap::Kind::slope, c.loss};
  EXPECT_NEAR(backend.sum({RowMap::Kind::loss, c.loss}, rows).value, loss, 1e-13 * loss);
  EXPECT_LE(reference::relative_error(backend.combine(map, rows), gradient), 1e-12);
}

}  // namespace

Case Case::varied(uint64_t variant) const {
  std::mt19937_64 random(variant);
  Case c = *this;
  c.seed = variant;
  c.precision = Precision(random() % 2);
  c.loss = Loss(random() % 3);
  c.algorithm = random() % 4 == 0 ? Algorithm::sgd : Algorithm::saga;
  c.decay = Decay(random() % 3);
  c.sampling = Sampling(random() % 4);
  c.intercept = c.features == 0 || random() % 4 != 0;
  return c;
}

std::ostream& operator<<(std::ostream& out, const Case& c) {
  return out << c.rows << " x " << c.features << ", batch " << c.batch << ", " << name_of(c.layout)
             << ", " << name_of(c.precision) << ", " << name_of(c.loss) << ", "
             << name_of(c.algorithm) << ", " << name_of(c.decay) << ", " << name_of(c.sampling)
             << ", seed " << c.seed;
}

void expect_epochs_match(const Case& c, const MakeBackend& make) {
  SCOPED_TRACE(testing::Message() << c);
  const reference::Table table = table_for(c);
  const Vector first = Pair(c, table, make).run(c.rows);
  EXPECT_TRUE(Pair(c, table, make).run(c.rows) == first) << "the bits differ between runs";
}

void expect_steps_match(const Case& c, const MakeBackend& make) {
  expect_epochs_match(c, make);
  SCOPED_TRACE(testing::Message() << c << ", a call per step");
  const reference::Table table = table_for(c);
  Pair(c, table, make).run(c.batch);
}

void expect_passes_match(const Case& c, const MakeBackend& make) {
  SCOPED_TRACE(testing::Message() << c);
  const reference::Table table = table_for(c);
  Pair pair(c, table, make);
  Backend& backend = pair.backend();
  const Sample all{{}, c.rows};
  EXPECT_EQ(backend.sum({RowMap::Kind::score}, all).largest, 0);

  const Vector w = pair.run(c.rows);
  const Vector stored =
      combination(table, all, [&](uint32_t i) { return pair.expected().table[i]; });
  EXPECT_LE(reference::relative_error(backend.combine({RowMap::Kind::table}, all), stored),
            10 * tolerance(c));
  expect_loss_pass(backend, c, table, w, {{Sampling::shuffle, c.rows, 1, 5, 0}, c.rows / 2});
  expect_loss_pass(backend, c, table, w, all);

  backend.score_by_norm();
  double largest = 0;
  for (const Vector& x : table.x) largest = std::max(largest, reference::dot(x, x) - 1);
  EXPECT_NEAR(backend.sum({RowMap::Kind::score}, all).largest, largest, 1e-13);

  // A restart clears the table, so one step of all rows is a gradient step plus the mean given.
  const Vector start(w.size(), 0.25), mean(w.size(), 0.5);
  backend.restart(start);
  EXPECT_EQ(backend.weights(), start);
  backend.set_mean(mean);
  backend.run(
      {{c.loss, Algorithm::saga, {Decay::constant, kStep}, c.l2, true, c.rows}, {}, 0, c.rows}, {});
  reference::Solver expected{table, c.loss, false, c.l2, true, start};
  std::vector<uint32_t> batch(c.rows);
  std::iota(batch.begin(), batch.end(), 0);
  expected.step(batch, kStep);
  for (double& weight : expected.w) weight -= kStep * 0.5;
  EXPECT_LE(reference::relative_error(backend.weights(), expected.w), tolerance(c));
}

}  // namespace schuss::test
