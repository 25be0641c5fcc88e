// The ways to spread a dense step over the GPU, and what each would cost.
#pragma once

#include <vector>

#include "kernels/cuda/dense.hpp"
#include "src/backend/cuda/runtime.hpp"

namespace schuss::gpu {

struct DenseWork {
  Limits limits;
  uint32_t vectors;  // per row
  uint32_t real_bytes;
  int64_t batch;
};

// Every shape worth a thought. At least one has a single block.
std::vector<DenseShape> shapes_for(const DenseWork& work);

double predicted_microseconds(const DenseWork& work, const DenseShape& shape);

}  // namespace schuss::gpu
