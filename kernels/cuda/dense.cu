#include "kernels/cuda/dense_long_rows.cuh"
#include "kernels/cuda/dense_steps.cuh"

namespace schuss::gpu {

// A thread sums one vector of columns over some rows; the block then adds its threads in order.
template <class Real>
__global__ void dense_combine(DenseCombineJob<Real> job) {
  constexpr int kSize = Vec<Real>::kSize;
  const auto vectors = uint32_t(job.x.pitch / kSize);
  const uint32_t strips = ceil_div(vectors, job.width);
  const uint32_t depth = blockDim.x / job.width;
  const uint32_t j = blockIdx.x % strips * job.width + threadIdx.x % job.width;
  const uint32_t part = blockIdx.x / strips;
  const uint32_t count = j < vectors ? job.picks.count : 0;

  double sums[kSize] = {};
  struct Term {
    Vec<Real> x;
    double coefficient;
  };
  const auto load = [&](uint32_t k) {
    const Real* row = job.x.row(job.picks.place(k, job.picks.ids[k]));
    return Term{reinterpret_cast<const Vec<Real>*>(row)[j], job.coefficients[k]};
  };
  for_strided<4>(part * depth + threadIdx.x / job.width, count, job.partials.count * depth, load,
                 [&](const Term& term) {
                   SCHUSS_UNROLL
                   for (int i = 0; i < kSize; ++i)
                     sums[i] += term.coefficient * double(term.x.at[i]);
                 });

  const simt::Shared<double> shared(0, blockDim.x * kSize);
  SCHUSS_UNROLL
  for (int i = 0; i < kSize; ++i) shared[i * blockDim.x + threadIdx.x] = sums[i];
  __syncthreads();
  if (threadIdx.x >= job.width || j >= vectors) return;
  auto* out = reinterpret_cast<double*>(job.partials.values) + part * job.x.pitch + j * kSize;
  for (int i = 0; i < kSize; ++i) {
    double sum = 0;
    for (uint32_t t = threadIdx.x; t < blockDim.x; t += job.width)
      sum += shared[i * blockDim.x + t];
    out[i] = sum;
  }
}

template <class Real>
Kernel<DenseJob<Real>> DenseKernels<Real>::steps(const DenseShape& shape) {
  using Job = DenseJob<Real>;
  if (shape.vectors == 0) return simt::kernel<Job, long_row_steps<Real>>();
  if (shape.vectors == 2) return simt::kernel<Job, dense_steps<Real, 2, 4>>();
  if (shape.rows == 8) return simt::kernel<Job, dense_steps<Real, 1, 8>>();
  return simt::kernel<Job, dense_steps<Real, 1, 1>>();
}

template <class Real>
Kernel<ReduceJob<Real>> DenseKernels<Real>::reduce() {
  return simt::kernel<ReduceJob<Real>, reduce_partials<Real>>();
}

template <class Real>
Kernel<DenseApplyJob<Real>> DenseKernels<Real>::apply() {
  return simt::kernel<DenseApplyJob<Real>, dense_apply<Real>>();
}

template <class Real>
Kernel<DenseCombineJob<Real>> DenseKernels<Real>::combine() {
  return simt::kernel<DenseCombineJob<Real>, dense_combine<Real>>();
}

template struct DenseKernels<float>;
template struct DenseKernels<double>;

}  // namespace schuss::gpu
