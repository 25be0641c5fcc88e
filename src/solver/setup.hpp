#pragma once

#include <memory>

#include "src/solver/objective.hpp"
#include "src/solver/passes.hpp"

namespace schuss {

// A problem on its device, with every `auto` decided. Training and benchmarks start from it.
struct Setup {
  Setup(const Config& config, const Dataset& data, const Notify& notify);

  // All the steps of one epoch, counted from 0.
  Steps epoch(int64_t index) const;

  Objective objective;
  std::unique_ptr<Backend> backend;
  Passes passes;
  Method method;
  Choices choices;
  Sampling sampling;
  uint64_t seed;
};

}  // namespace schuss
