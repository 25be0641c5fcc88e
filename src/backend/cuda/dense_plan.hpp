// Chooses how a dense step is spread over the GPU. The choice depends on sizes alone, never on
// timing, so that runs repeat.
#pragma once

#include <optional>
#include <vector>

#include "kernels/cuda/dense.hpp"
#include "schuss/kinds.hpp"
#include "src/backend/cuda/runtime.hpp"

namespace schuss::gpu {

struct DenseWork {
  Limits limits;
  uint32_t vectors;  // per row
  uint32_t real_bytes;
  int64_t batch;
};

// Every shape worth a thought. At least one has a single block.
std::vector<DenseShape> dense_shapes(const DenseWork& work);

double predicted_microseconds(const DenseWork& work, const DenseShape& shape);

// The cheapest shape: of one block for Plan::block, of several for Plan::grid.
DenseShape choose_shape(const DenseWork& work, std::optional<Plan> plan);

}  // namespace schuss::gpu
