// The dense kernels, as the host sees them.
//
// A device vector of weights, means or gradients holds the padded features, then one more Vec
// that starts with the intercept.
#pragma once

#include "kernels/cuda/jobs.hpp"

namespace schuss::gpu {

inline constexpr uint32_t kDenseThreads = 512;  // the most per block
inline constexpr uint32_t kLongRowsTile = 4;

// How the threads of a launch share a batch.
//
// A team of threads shares the columns of a row, and works on `rows` rows at once. The teams of a
// block, and the `groups` of blocks, take different rows. A row too wide for one team is cut into
// `slices`, one for each block of a group.
struct DenseShape {
  uint32_t vectors = 1;  // of each row, per thread: 1 or 2; 0 selects the kernel for very long rows
  uint32_t rows = 8;
  uint32_t team = 32;  // 8, 16, or a multiple of 32
  uint32_t teams = 1;  // above 1 only with one vector per thread
  uint32_t slices = 1;
  uint32_t groups = 1;
  uint32_t stages = 1;  // tiles in flight: 1, 2, 3, 4 or 8

  SCHUSS_HD uint32_t threads() const { return team * teams; }
  SCHUSS_HD uint32_t blocks() const { return slices * groups; }
  SCHUSS_HD uint32_t span() const { return rows * teams * groups; }  // rows per tile
};

// Byte offsets into a block's shared memory.
struct DenseShared {
  uint32_t tiles = 0, sums, targets, stored, ids, dots, biases, end;

  SCHUSS_HD DenseShared(const DenseShape& shape, uint32_t real_bytes) {
    const uint32_t slots = shape.stages * shape.threads();
    const uint32_t warps = shape.threads() / kWarp;
    sums = slots * shape.rows * shape.vectors * 16;
    targets = sums + (shape.teams > 1 ? 2 * shape.threads() * 16 : 0);
    stored = targets + slots * real_bytes;
    ids = stored + slots * real_bytes;
    dots = ids + slots * 4;
    biases = dots + 2 * warps * shape.rows * real_bytes;
    end = biases + 2 * warps * real_bytes;
  }
};

// Gradients of several blocks, to be summed in a fixed order.
template <class Real>
struct Partials {
  Vec<Real>* values;  // [count][vectors]
  uint32_t count;
  uint32_t vectors;
  uint32_t lanes;  // that share one vector's sum: a power of two up to 32
};

template <class Real>
struct DenseJob {
  StepsJob<Real> steps;
  DenseRows<Real> x;
  DenseShape shape;
  Vec<Real>* weights;
  Vec<Real>* mean;
  Partials<Real> partials;  // one per group
  Real* scores;             // of each slice: [2][slices][span]
};

// The split form's second launch: total += the sum of the partials.
template <class Real>
struct ReduceJob {
  Partials<Real> partials;
  Vec<Real>* total;
};

// The split form's third launch: updates the weights, and clears the gradient.
template <class Real>
struct DenseApplyJob {
  Rule<Real> rule;
  Update<Real> update;
  uint32_t vectors;
  Vec<Real>* weights;
  Vec<Real>* mean;
  Vec<Real>* gradient;
};

// Σ coefficient · x in double. Block b sums `width` vectors of columns over a share of the rows,
// into partial b / ceil(vectors / width).
template <class Real>
struct DenseCombineJob {
  DenseRows<Real> x;
  Picks picks;
  const double* coefficients;  // by position
  uint32_t width;
  Partials<double> partials;
};

template <class Real>
struct DenseKernels {
  static Kernel<DenseJob<Real>> steps(const DenseShape& shape);
  static Kernel<ReduceJob<Real>> reduce();
  static Kernel<DenseApplyJob<Real>> apply();
  static Kernel<DenseCombineJob<Real>> combine();
};

}  // namespace schuss::gpu
