#include "kernels/cuda/sparse_steps.cuh"

namespace schuss::gpu {

template <class Real>
__global__ void sparse_settle(SparseSettleJob<Real> job) {
  settle(Lazy<Real>(*job.lazy), job.columns, job.features);
}

template <class Real>
__global__ void sparse_apply(SparseApplyJob<Real> job) {
  for (uint32_t j = grid_thread(); j <= job.features; j += grid_threads()) {
    SparseColumn<Real>& column = job.columns[j];
    const Update<Real> update = j < job.features ? job.update : job.rule.for_intercept(job.update);
    const Real gradient = from_fixed(job.fixed.sums[j], job.fixed, column.scale);
    update.apply(column.lazy.u, column.lazy.mean, gradient);
    job.fixed.sums[j] = 0;
  }
}

template <class Real>
__global__ void sparse_combine(SparseCombineJob<Real> job) {
  const BlockSums sums(job.fixed, uint32_t(job.x.features));
  const uint32_t span = grid_threads() / job.lanes;
  for (uint32_t k = grid_thread() / job.lanes; k < job.picks.count; k += span) {
    const int64_t* offsets = job.x.offsets + job.picks.place(k, job.picks.ids[k]);
    const double units = sums.units(job.coefficients[k]);
    for (int64_t e = offsets[0] + threadIdx.x % job.lanes; e < offsets[1]; e += job.lanes) {
      const uint32_t j = job.x.columns[e];
      sums.add<double>(j, units, job.x.values[e], job.columns[j].scale);
    }
  }
  sums.flush();
}

template <class Real>
__global__ void sparse_collect(SparseCollectJob<Real> job) {
  for (uint32_t j = grid_thread(); j < job.features; j += grid_threads()) {
    job.total[j] = from_fixed<double>(job.fixed.sums[j], job.fixed, job.columns[j].scale);
    job.fixed.sums[j] = 0;
  }
}

template <class Real>
Kernel<SparseJob<Real>> SparseKernels<Real>::steps() {
  return simt::kernel<SparseJob<Real>, sparse_steps<Real>>();
}

template <class Real>
Kernel<SparseSettleJob<Real>> SparseKernels<Real>::settle() {
  return simt::kernel<SparseSettleJob<Real>, sparse_settle<Real>>();
}

template <class Real>
Kernel<SparseApplyJob<Real>> SparseKernels<Real>::apply() {
  return simt::kernel<SparseApplyJob<Real>, sparse_apply<Real>>();
}

template <class Real>
Kernel<SparseCombineJob<Real>> SparseKernels<Real>::combine() {
  return simt::kernel<SparseCombineJob<Real>, sparse_combine<Real>>();
}

template <class Real>
Kernel<SparseCollectJob<Real>> SparseKernels<Real>::collect() {
  return simt::kernel<SparseCollectJob<Real>, sparse_collect<Real>>();
}

template struct SparseKernels<float>;
template struct SparseKernels<double>;

}  // namespace schuss::gpu
