#include "kernels/math/sampler.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "schuss/rows.hpp"

namespace schuss {
namespace {

std::vector<uint32_t> listed(const Sampler& sampler, int64_t first, int64_t count) {
  std::vector<uint32_t> rows(count);
  sampler.list(first, count, rows.data());
  return rows;
}

TEST(Sampler, AnEpochVisitsEachRowOnceUnlessDrawnUniformly) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 400; ++trial) {
    const auto rows = int64_t(trial < 100 ? 1 + trial / 4 : 1 + random() % 9000);
    const auto batch = int64_t(1 + random() % rows);
    const Sampler sampler(Sampling(trial % 4), rows, batch, random(), trial);
    std::vector<uint32_t> all = listed(sampler, 0, rows);
    for (int64_t k = 0; k < rows; ++k) ASSERT_EQ(all[k], sampler.row(k));
    ASSERT_EQ(listed(sampler, rows / 3, rows - rows / 3),
              std::vector(all.begin() + rows / 3, all.end()));

    const int64_t span = sampler.repeats() ? batch : rows;
    for (int64_t first = 0; first < rows; first += span) {
      const int64_t count = std::min(span, rows - first);
      const std::set distinct(all.begin() + first, all.begin() + first + count);
      ASSERT_EQ(std::ssize(distinct), count) << rows << " rows, batch " << batch;
      ASSERT_LT(*distinct.rbegin(), rows);
    }
  }
}

TEST(Sampler, BlocksKeepTheirRowsAndChangeTheirOrder) {
  const auto first = listed({Sampling::blocks, 1003, 10, 0, 0}, 0, 1003);
  EXPECT_NE(first, listed({Sampling::blocks, 1003, 10, 0, 1}, 0, 1003));
  for (int k = 0; k < 1003; ++k) EXPECT_EQ(first[k], first[k - k % 10] / 10 * 10 + k % 10);
}

// Chi-squared over the cells, as standard deviations above its mean.
double surprise(const std::vector<double>& counts) {
  const auto cells = double(counts.size());
  const double expected = std::reduce(counts.begin(), counts.end()) / cells;
  double sum = 0;
  for (const double count : counts) sum += (count - expected) * (count - expected) / expected;
  return (sum - (cells - 1)) / std::sqrt(2 * (cells - 1));
}

TEST(Sampler, NeighbouringRowsAreUniformAndIndependent) {
  for (const int64_t rows : {3, 4, 7, 10, 100, 5000, 1000000}) {
    const int64_t bins = std::min<int64_t>(rows, 10);
    std::vector<double> pairs(bins * bins);
    for (int epoch = 0; epoch < 50000; ++epoch) {
      const Sampler sampler(Sampling::shuffle, rows, 1, 7, epoch);
      ++pairs[sampler.row(0) * bins / rows * bins + sampler.row(1) * bins / rows];
    }
    // A row never follows itself, which shows only when bins hold few rows.
    for (int64_t bin = bins - 1; rows < 5000 && bin >= 0; --bin)
      pairs.erase(pairs.begin() + bin * (bins + 1));
    EXPECT_LT(surprise(pairs), 4) << rows << " rows";
  }
}

TEST(Sampler, ReachesTheLargestDataSet) {
  const Sampler sampler(Sampling::shuffle, kMaxRows, 1, 0, 0);
  const auto rows = listed(sampler, kMaxRows - 1000, 1000);
  EXPECT_EQ(std::set(rows.begin(), rows.end()).size(), 1000);
  EXPECT_LT(*std::max_element(rows.begin(), rows.end()), kMaxRows);
  EXPECT_GT(*std::max_element(rows.begin(), rows.end()), 0.99 * kMaxRows);
}

}  // namespace
}  // namespace schuss
