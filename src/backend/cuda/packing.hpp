// How chosen rows lie in one run of bytes, which is the same in a pinned buffer and on the device.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "kernels/cuda/jobs.hpp"
#include "schuss/dataset.hpp"
#include "src/base/parallel.hpp"

namespace schuss::gpu {

using Ids = std::span<const uint32_t>;

template <class Real>
int64_t device_pitch(int64_t features) {
  return round_up<int64_t>(features, Vec<Real>::kSize);
}

template <class X>
struct Packing;

// Padded rows, one after another.
template <class Real>
struct Packing<DenseRows<Real>> {
  using X = DenseRows<Real>;

  static int64_t bytes(int64_t rows, int64_t features, int64_t /*entries*/) {
    return rows * device_pitch<Real>(features) * int64_t{sizeof(Real)};
  }

  static X view(std::byte* base, int64_t rows, int64_t features, int64_t /*entries*/) {
    return {reinterpret_cast<Real*>(base), rows, features, device_pitch<Real>(features)};
  }

  static int64_t length(const X& x, uint32_t /*row*/) { return x.features; }

  static void pack(const X& x, Ids ids, int64_t entries, std::byte* base, int threads) {
    const int64_t pitch = device_pitch<Real>(x.features);
    const int parts = parts_for(entries * int64_t{sizeof(Real)}, threads);
    parallel_for(std::ssize(ids), parts, [&](Range range, int) {
      for (int64_t k = range.begin; k < range.end; ++k) {
        __builtin_prefetch(x.row(ids[smaller(k + 8, range.end - 1)]));
        Real* to = reinterpret_cast<Real*>(base) + k * pitch;
        std::fill(std::copy_n(x.row(ids[k]), x.features, to), to + pitch, Real(0));
      }
    });
  }
};

// Offsets, then values, then columns.
template <class Real>
struct Packing<CsrRows<Real>> {
  using X = CsrRows<Real>;

  static int64_t bytes(int64_t rows, int64_t /*features*/, int64_t entries) {
    return (rows + 1) * 8 + entries * int64_t{sizeof(Real) + sizeof(uint32_t)};
  }

  static X view(std::byte* base, int64_t rows, int64_t features, int64_t entries) {
    auto* offsets = reinterpret_cast<int64_t*>(base);
    auto* values = reinterpret_cast<Real*>(offsets + rows + 1);
    return {offsets, reinterpret_cast<uint32_t*>(values + entries), values, rows, features};
  }

  static int64_t length(const X& x, uint32_t row) { return x.offsets[row + 1] - x.offsets[row]; }

  static void pack(const X& x, Ids ids, int64_t entries, std::byte* base, int threads) {
    const X to = view(base, std::ssize(ids), x.features, entries);
    auto* offsets = const_cast<int64_t*>(to.offsets);
    offsets[0] = 0;
    for (int64_t k = 0; k < to.rows; ++k) offsets[k + 1] = offsets[k] + length(x, ids[k]);
    parallel_for(to.rows, parts_for(entries * 16, threads), [&](Range range, int) {
      for (int64_t k = range.begin; k < range.end; ++k) {
        const int64_t soon = x.offsets[ids[smaller(k + 8, range.end - 1)]];
        __builtin_prefetch(x.values + soon);
        __builtin_prefetch(x.columns + soon);
        const int64_t from = x.offsets[ids[k]];
        const int64_t count = offsets[k + 1] - offsets[k];
        std::copy_n(x.values + from, count, const_cast<Real*>(to.values) + offsets[k]);
        std::copy_n(x.columns + from, count, const_cast<uint32_t*>(to.columns) + offsets[k]);
      }
    });
  }
};

}  // namespace schuss::gpu
