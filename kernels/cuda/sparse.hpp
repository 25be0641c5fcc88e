// The CSR kernels, as the host sees them. Per-column arrays end with the intercept.
#pragma once

#include "kernels/cuda/jobs.hpp"
#include "kernels/math/lazy.hpp"

namespace schuss::gpu {

inline constexpr uint32_t kSparseThreads = 512;  // the most per block

// How the threads of a launch share a batch.
struct SparseShape {
  uint32_t lanes = 32;  // per row: a power of two up to 32
  uint32_t threads = 32;
  uint32_t groups = 1;  // blocks, each with rows of its own
  bool sweep = false;   // finds a step's sums by visiting every column, not the batch's entries
  bool hot = false;     // sums common columns in shared memory

  uint32_t blocks() const { return groups; }
};

template <class Real>
struct alignas(4 * sizeof(Real)) SparseColumn {
  LazyColumn<Real> lazy;  // once settled, u is the weight
  Real scale;             // a power of two that brings the column's values into [-1, 1]
};

// Column sums in 64-bit fixed point. Integers add to the same bits in any order, so atomics
// repeat. A term is round(coefficient · gain · value · scale).
struct FixedPoint {
  int64_t* sums;  // all 0 between steps
  double gain;    // a power of two that leaves room for a whole batch of the largest coefficient
  double limit;   // that largest coefficient
  uint32_t* overflowed;  // set when a coefficient is beyond it, or not finite

  // Common columns would serialise the atomics, so each block first sums them in shared memory.
  // Column j is hot if hot[j % hot_slots] == j.
  const uint32_t* hot;
  uint32_t hot_slots;  // 0 or a power of two

  SCHUSS_HD uint32_t shared_bytes() const { return 12 * (hot_slots + 1); }
};

template <class Real>
struct SparseJob {
  StepsJob<Real> steps;
  CsrRows<Real> x;
  SparseColumn<Real>* columns;
  Lazy<Real>* lazy;  // receives the state that the columns are left in
  FixedPoint fixed;
  uint32_t lanes;  // these two as in SparseShape
  bool sweep;
};

// Follows a fused launch, whose few threads would be slow to visit every column.
template <class Real>
struct SparseSettleJob {
  uint32_t features;
  SparseColumn<Real>* columns;
  const Lazy<Real>* lazy;
};

// The split form's last launch: updates every column from its sum, and clears that.
template <class Real>
struct SparseApplyJob {
  Rule<Real> rule;
  Update<Real> update;
  uint32_t features;
  SparseColumn<Real>* columns;
  FixedPoint fixed;
};

// Adds Σ coefficient · x to the fixed-point sums.
template <class Real>
struct SparseCombineJob {
  CsrRows<Real> x;
  Picks picks;
  const double* coefficients;  // by position
  const SparseColumn<Real>* columns;
  FixedPoint fixed;
  uint32_t lanes;
};

// Moves the fixed-point sums into `total`.
template <class Real>
struct SparseCollectJob {
  uint32_t features;
  const SparseColumn<Real>* columns;
  FixedPoint fixed;
  double* total;
};

template <class Real>
struct SparseKernels {
  static Kernel<SparseJob<Real>> steps();
  static Kernel<SparseSettleJob<Real>> settle();
  static Kernel<SparseApplyJob<Real>> apply();
  static Kernel<SparseCombineJob<Real>> combine();
  static Kernel<SparseCollectJob<Real>> collect();
};

}  // namespace schuss::gpu
