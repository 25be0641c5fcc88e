// The CSR loops. They wait on memory, not on arithmetic, so they prefetch and use no wide vectors.
#include "kernels/cpu/loops.hpp"

namespace schuss::cpu {
namespace {

// A row is three dependent loads away: its offsets, its entries, then the columns that those name.
constexpr int64_t kOffsetsAhead = 12, kEntriesAhead = 6, kColumnsAhead = 2;

// Below this many bytes, per-column state stays in cache, and prefetching it only costs.
constexpr int64_t kCachedBytes = 8 << 20;

template <class Real, class State>
SCHUSS_HD void prefetch_rows(const CsrRows<Real>& x, Picks picks, int64_t k, const State* state) {
  __builtin_prefetch(x.offsets + picks.ids[picks.near(k + kOffsetsAhead)]);

  const int64_t* soon = x.offsets + picks.ids[picks.near(k + kEntriesAhead)];
  // Always three lines: a loop over the row's own would be mispredicted, and the hardware follows
  // longer rows.
  for (const int64_t e : {soon[0], (soon[0] + soon[1]) / 2, soon[1]}) {
    __builtin_prefetch(x.columns + e);
    __builtin_prefetch(x.values + e);
  }

  if (state == nullptr || x.features * int64_t{sizeof(State)} < kCachedBytes) return;
  const int64_t* next = x.offsets + picks.ids[picks.near(k + kColumnsAhead)];
  for (int64_t e = next[0]; e < next[1]; ++e) __builtin_prefetch(state + x.columns[e]);
}

template <class Real, class Visit>
SCHUSS_HD void for_entries(const CsrRows<Real>& x, uint32_t row, const Visit& visit) {
  const int64_t end = x.offsets[row + 1];
  for (int64_t e = x.offsets[row]; e < end; ++e) visit(x.columns[e], x.values[e]);
}

}  // namespace

template <class Real>
double SparseLoops<Real>::coefficients(const X& x, Picks picks, const RowRule<Real>& rule,
                                       const Column* columns, const Lazy<Real>& lazy, Real bias,
                                       Real* coefficients) {
  double total = 0;
  for (int64_t k = 0; k < picks.count; ++k) {
    prefetch_rows(x, picks, k, columns);
    Column dots{};
    for_entries(x, picks.ids[k], [&](uint32_t j, Real value) {
      dots.u += value * columns[j].u;
      dots.mean += value * columns[j].mean;
    });
    coefficients[k] = rule(picks, k, lazy.weight(dots) + bias);
    total += coefficients[k];
  }
  return total;
}

template <class Real>
void SparseLoops<Real>::scatter(const X& x, Picks picks, const Real* coefficients,
                                LazyGain<Real> gain, Column* columns) {
  const bool cached = picks.count <= 256;  // scoring the rows has just loaded them
  for (int64_t k = 0; k < picks.count; ++k) {
    if (!cached) prefetch_rows(x, picks, k, columns);
    const Real c = coefficients[k];
    if (c == 0) continue;
    const LazyGain<Real> scaled{gain.to_u * c, gain.to_mean * c};
    for_entries(x, picks.ids[k], [&](uint32_t j, Real value) { scaled.add(columns[j], value); });
  }
}

template <class Real>
void SparseLoops<Real>::score(const X& x, Picks picks, const double* weights, double* scores) {
  for (int64_t k = 0; k < picks.count; ++k) {
    prefetch_rows(x, picks, k, weights);
    double z = weights != nullptr ? weights[x.features] : 0;
    for_entries(x, picks.ids[k], [&](uint32_t j, double value) {
      z += value * (weights != nullptr ? weights[j] : value);
    });
    scores[picks.ids[k]] = z;
  }
}

template <class Real>
template <class Coefficient>
void SparseLoops<Real>::combine(const X& x, Picks picks, const Coefficient* coefficients,
                                double* total) {
  for (int64_t k = 0; k < picks.count; ++k) {
    prefetch_rows(x, picks, k, total);
    const double c = coefficients[k];
    for_entries(x, picks.ids[k], [&](uint32_t j, double value) { total[j] += c * value; });
    total[x.features] += c;
  }
}

template struct SparseLoops<float>;
template struct SparseLoops<double>;
template void SparseLoops<float>::combine(const X&, Picks, const float*, double*);
template void SparseLoops<float>::combine(const X&, Picks, const double*, double*);
template void SparseLoops<double>::combine(const X&, Picks, const double*, double*);

}  // namespace schuss::cpu
