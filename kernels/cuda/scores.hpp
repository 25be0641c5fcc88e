#pragma once

#include "kernels/cuda/jobs.hpp"

namespace schuss::gpu {

// scores[id] = x · weights + bias in double, or ‖x‖² if `weights` is null.
template <class X>
struct ScoresJob {
  X x;
  Picks picks;
  const double* weights;  // padded as the rows are
  double bias;
  double* scores;
  uint32_t lanes;  // per row: a power of two up to 32
};

template <class X>
Kernel<ScoresJob<X>> scores_kernel();

}  // namespace schuss::gpu
