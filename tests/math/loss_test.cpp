#include "kernels/math/loss.hpp"

#include <gtest/gtest.h>

#include <random>

#include "src/base/names.hpp"
#include "tests/support/reference.hpp"

namespace schuss {
namespace {

TEST(Loss, SlopeCurvatureAndConjugateAgreeWithTheValue) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(-4, 4);
  for (const std::string_view name : names(Loss{})) {
    SCOPED_TRACE(name);
    const Loss loss = *named<Loss>(name);
    for (int trial = 0; trial < 200; ++trial) {
      const double z = uniform(random), other = uniform(random), h = 1e-5;
      const double y = classifies(loss) ? (trial % 2 == 0 ? 1 : -1) : uniform(random);
      const double value = loss_value(loss, z, y), slope = loss_slope(loss, z, y);
      EXPECT_NEAR(value, reference::loss(loss, z, y), 1e-14);
      EXPECT_NEAR(slope, (loss_value(loss, z + h, y) - loss_value(loss, z - h, y)) / (2 * h), 1e-9);
      EXPECT_LE((loss_slope(loss, z + h, y) - slope) / h, max_curvature(loss) + 1e-9);
      // Fenchel-Young: equality at the slope, and an inequality anywhere else.
      EXPECT_NEAR(value + loss_conjugate(loss, slope, y), slope * z, 1e-13);
      EXPECT_GE(loss_value(loss, other, y) + loss_conjugate(loss, slope / 2, y),
                slope / 2 * other - 1e-13);
    }
  }
}

TEST(Loss, LogisticSurvivesHugeMargins) {
  EXPECT_EQ(Logistic::value(-1000, 1), 1000);
  EXPECT_EQ(Logistic::value(1000, 1), 0);
  EXPECT_EQ(Logistic::slope(-1000.0F, 1.0F), -1);
  EXPECT_EQ(Logistic::slope(1000.0F, 1.0F), 0);
}

}  // namespace
}  // namespace schuss
