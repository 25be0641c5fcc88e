#pragma once

#include <optional>

#include "kernels/cuda/dense.hpp"
#include "kernels/cuda/sparse.hpp"
#include "src/backend/backend.hpp"

namespace schuss::gpu {

// The user's settings, and shapes that tests and the tuner force in place of the planner's.
struct Options {
  Config::Cuda settings;
  std::optional<DenseShape> dense_shape;
  std::optional<SparseShape> sparse_shape;
};

// The shapes are read at each call, so one backend can try many.
std::unique_ptr<Backend> make_backend(const Problem& problem, int gpu,
                                      const std::shared_ptr<const Options>& options, int threads);

}  // namespace schuss::gpu
