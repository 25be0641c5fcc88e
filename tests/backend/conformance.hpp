// What every backend must do, as checks against the plain reference.
#pragma once

#include <functional>
#include <ostream>

#include "tests/support/tables.hpp"

namespace schuss::test {

struct Case {
  int64_t rows, features, batch;
  Layout layout = Layout::dense;
  Precision precision = Precision::float32;
  double density = 0.6;
  Loss loss = Loss::logistic;
  Algorithm algorithm = Algorithm::saga;
  Decay decay = Decay::constant;
  Sampling sampling = Sampling::shuffle;
  bool intercept = true;
  double l2 = 0.05;
  uint64_t seed = 0;

  // Draws the precision and the method from `variant`, so that a list of shapes covers them too.
  Case varied(uint64_t variant) const;
};

std::ostream& operator<<(std::ostream& out, const Case& c);

using MakeBackend = std::function<std::unique_ptr<Backend>(const Problem&)>;

// Follows the reference through two epochs: after each step, with a call per step; then after each
// epoch, with a call per epoch; and the latter twice, to the same bits.
void expect_steps_match(const Case& c, const MakeBackend& make);
// The same without the call per step, for larger cases.
void expect_epochs_match(const Case& c, const MakeBackend& make);

// Scores, sums and combinations, over all rows and over a sample; and restarts.
void expect_passes_match(const Case& c, const MakeBackend& make);

inline constexpr int64_t kAwkwardWidths[] = {0, 1, 31, 33, 5000};

}  // namespace schuss::test
