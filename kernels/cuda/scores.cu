#include "kernels/cuda/scores.hpp"

#include "kernels/cuda/common.cuh"

namespace schuss::gpu {
namespace {

// One lane's part of a row's dot product.
template <class Real>
SCHUSS_DEVICE double dot(const DenseRows<Real>& x, uint32_t place, const double* weights,
                         uint32_t member, uint32_t lanes) {
  constexpr int kSize = Vec<Real>::kSize;
  const auto* row = reinterpret_cast<const Vec<Real>*>(x.row(place));
  const auto* pairs = reinterpret_cast<const Vec<double>*>(weights);
  const auto vectors = uint32_t(x.pitch / kSize);
  double sum = 0;
  SCHUSS_UNROLL_BY(4)
  for (uint32_t j = member; j < vectors; j += lanes) {
    const Vec<Real> values = row[j];
    SCHUSS_UNROLL
    for (int i = 0; i < kSize; i += 2) {
      const Vec<double> pair{{values.at[i], values.at[i + 1]}};
      Vec<double> other = pair;
      if (weights != nullptr) other = pairs[(j * kSize + i) / 2];
      add_dot(sum, pair, other);
    }
  }
  return sum;
}

template <class Real>
SCHUSS_DEVICE double dot(const CsrRows<Real>& x, uint32_t place, const double* weights,
                         uint32_t member, uint32_t lanes) {
  double sum = 0;
  for (int64_t e = x.offsets[place] + member; e < x.offsets[place + 1]; e += lanes) {
    const double value = x.values[e];
    sum += value * (weights != nullptr ? weights[x.columns[e]] : value);
  }
  return sum;
}

template <class X>
__global__ void row_scores(ScoresJob<X> job) {
  const uint32_t member = threadIdx.x % job.lanes;
  const uint32_t span = grid_threads() / job.lanes;
  for (uint32_t first = 0; first < job.picks.count; first += span) {
    const uint32_t k = first + grid_thread() / job.lanes;
    const uint32_t id = k < job.picks.count ? job.picks.ids[k] : kNoRow;
    double sum = 0;
    if (id != kNoRow) sum = dot(job.x, job.picks.place(k, id), job.weights, member, job.lanes);
    sum = lane_sum(sum, 1, job.lanes);
    if (id != kNoRow && member == 0) job.scores[id] = sum + job.bias;
  }
}

}  // namespace

template <class X>
Kernel<ScoresJob<X>> scores_kernel() {
  return simt::kernel<ScoresJob<X>, row_scores<X>>();
}

template Kernel<ScoresJob<DenseRows<float>>> scores_kernel();
template Kernel<ScoresJob<DenseRows<double>>> scores_kernel();
template Kernel<ScoresJob<CsrRows<float>>> scores_kernel();
template Kernel<ScoresJob<CsrRows<double>>> scores_kernel();

}  // namespace schuss::gpu
