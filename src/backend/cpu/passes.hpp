// Passes over rows in host memory, on many threads. Training and prediction share them.
#pragma once

#include <array>
#include <vector>

#include "kernels/cpu/loops.hpp"
#include "kernels/math/row_map.hpp"
#include "kernels/math/sampler.hpp"
#include "src/base/parallel.hpp"

namespace schuss::cpu {

template <class Real>
DenseLoops<Real> loops_for(const DenseRows<Real>&) {
  return dense_loops<Real>();
}

template <class Real>
SparseLoops<Real> loops_for(const CsrRows<Real>&) {
  return {};
}

// About what a step or a pass moves per row, with a floor for the per-row work.
template <class X>
int64_t row_bytes(const X& x) {
  const int64_t entry = sizeof(typename X::Real) + (X::dense ? 0 : sizeof(uint32_t));
  return 320 + x.entries() / larger<int64_t>(x.rows, 1) * entry;
}

inline constexpr int64_t kPickBlock = 2048;

// Calls visit(picks) on blocks that cover the positions in `range`.
template <class Visit>
void for_picks(const Sampler& sampler, Range range, const Visit& visit) {
  std::array<uint32_t, kPickBlock> ids{};
  for (int64_t first = range.begin; first < range.end; first += kPickBlock) {
    const int64_t count = smaller(kPickBlock, range.end - first);
    list_rows(sampler, first, count, ids.data());
    visit(Picks{ids.data(), count});
  }
}

// scores[row] = [x, 1] · weights, or ‖x‖² if `weights` is null.
template <class X>
void score_rows(const X& x, const Sample& rows, const double* weights, double* scores,
                int threads) {
  const auto loops = loops_for(x);
  parallel_for(rows.count, parts_for(rows.count * row_bytes(x), threads), [&](Range range, int) {
    for_picks(rows.sampler, range, [&](Picks picks) { loops.score(x, picks, weights, scores); });
  });
}

template <class Real>
RowSums sum_rows(const RowState<Real>& state, const RowMap& map, const Sample& rows, int threads) {
  std::vector<RowSums> parts(parts_for(rows.count * 128, threads));
  parallel_for(rows.count, int(parts.size()), [&](Range range, int part) {
    for_picks(rows.sampler, range, [&](Picks picks) {
      RowSums block;  // summing by blocks keeps rounding small over billions of rows
      for (int64_t k = 0; k < picks.count; ++k) block = block + map.sums(state, picks.ids[k]);
      parts[part] = parts[part] + block;
    });
  });
  RowSums total;
  for (const RowSums& part : parts) total = total + part;
  return total;
}

// Σ coefficient · [x, 1]
template <class X>
std::vector<double> combine_rows(const X& x, const RowState<typename X::Real>& state,
                                 const RowMap& map, const Sample& rows, int threads) {
  // Each thread needs its own total, which must stay small beside its share of the rows.
  const int64_t least_bytes = larger<int64_t>(256 << 10, 64 * x.features);
  std::vector<std::vector<double>> totals(
      parts_for(rows.count * row_bytes(x), threads, least_bytes));
  for (auto& total : totals) total.resize(x.features + 1);
  const auto loops = loops_for(x);
  parallel_for(rows.count, int(totals.size()), [&](Range range, int part) {
    std::array<double, kPickBlock> c{};
    for_picks(rows.sampler, range, [&](Picks picks) {
      for (int64_t k = 0; k < picks.count; ++k) c[k] = map.coefficient(state, picks.ids[k]);
      loops.combine(x, picks, c.data(), totals[part].data());
    });
  });
  for (std::size_t part = 1; part < totals.size(); ++part) {
    for (int64_t j = 0; j <= x.features; ++j) totals[0][j] += totals[part][j];
  }
  return std::move(totals[0]);
}

}  // namespace schuss::cpu
