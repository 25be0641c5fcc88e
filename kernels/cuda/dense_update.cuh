// The reduce and apply parts of a dense step. The fused kernels and the split form share them.
#pragma once

#include "kernels/cuda/common.cuh"
#include "kernels/cuda/dense.hpp"

namespace schuss::gpu {

// One vector of the model, loaded early so that the wait overlaps the gradient's own.
template <class Real>
struct Coordinates {
  Vec<Real> weights, mean;

  SCHUSS_DEVICE void step(const Rule<Real>& rule, const Update<Real>& update, bool is_intercept,
                          const Vec<Real>& gradient) {
    apply(is_intercept ? rule.for_intercept(update) : update, weights, mean, gradient);
  }
};

// Sums the partials over the whole launch. For each vector j, one thread calls
// use(j, load(j), sum).
template <class Real, class Load, class Use>
SCHUSS_DEVICE void reduce(const Partials<Real>& partials, const Load& load, const Use& use) {
  const uint32_t lane = threadIdx.x % kWarp;
  const uint32_t per_warp = kWarp / partials.lanes;
  // Neighbouring lanes read neighbouring vectors, and neighbouring warps sit in different blocks.
  const uint32_t first_part = lane / per_warp;
  const uint32_t warp = threadIdx.x / kWarp * gridDim.x + blockIdx.x;
  const uint32_t stride = grid_threads() / kWarp * per_warp;
  for (uint32_t first = warp * per_warp; first < partials.vectors; first += stride) {
    const uint32_t j = first + lane % per_warp;
    const bool owner = j < partials.vectors && first_part == 0;
    decltype(load(j)) loaded{};
    if (owner) loaded = load(j);
    const uint32_t parts = j < partials.vectors ? partials.count : 0;
    const Vec<Real> own = strided_sum<5>(first_part, parts, partials.lanes, [&](uint32_t part) {
      return partials.values[uint64_t{part} * partials.vectors + j];
    });
    const Vec<Real> sum = strided_lane_sum(own, per_warp);
    if (owner) use(j, loaded, sum);
  }
}

template <class Real>
SCHUSS_DEVICE void reduce_and_apply(const DenseJob<Real>& job, const Update<Real>& update) {
  reduce(
      job.partials,
      [&](uint32_t j) {
        return Coordinates<Real>{job.weights[j], job.mean[j]};
      },
      [&](uint32_t j, Coordinates<Real> own, const Vec<Real>& gradient) {
        own.step(job.steps.rule, update, j + 1 == job.partials.vectors, gradient);
        job.weights[j] = own.weights;
        job.mean[j] = own.mean;
      });
}

template <class Real>
__global__ void reduce_partials(ReduceJob<Real> job) {
  reduce(
      job.partials, [&](uint32_t j) { return job.total[j]; },
      [&](uint32_t j, Vec<Real> total, const Vec<Real>& sum) {
        total += sum;
        job.total[j] = total;
      });
}

template <class Real>
__global__ void dense_apply(DenseApplyJob<Real> job) {
  for (uint32_t j = grid_thread(); j < job.vectors; j += grid_threads()) {
    Coordinates<Real> own{job.weights[j], job.mean[j]};
    const Vec<Real> gradient = job.gradient[j];
    own.step(job.rule, job.update, j + 1 == job.vectors, gradient);
    job.weights[j] = own.weights;
    job.mean[j] = own.mean;
    job.gradient[j] = {};
  }
}

}  // namespace schuss::gpu
