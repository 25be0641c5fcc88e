// Chooses how a CSR step is spread over the GPU, from sizes alone.
#pragma once

#include "src/backend/cuda/options.hpp"
#include "src/backend/cuda/runtime.hpp"

namespace schuss::gpu {

struct SparseWork {
  Limits limits;
  int64_t features;
  double row_entries;  // on average
  int64_t batch;
};

// Every shape worth a thought.
std::vector<SparseShape> sparse_shapes(const SparseWork& work);

SparseShape choose_shape(const SparseWork& work, std::optional<Plan> plan);

double predicted_microseconds(const SparseWork& work, const SparseShape& shape);

}  // namespace schuss::gpu
