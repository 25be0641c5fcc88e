// Which row stands at each position of an epoch. Every backend asks here, so all see the same
// batches, and no row appears twice in one batch.
#pragma once

#include <cmath>

#include "kernels/math/random.hpp"
#include "schuss/kinds.hpp"

namespace schuss {

// A keyed permutation of [0, size): a Feistel network on a nearly square grid that covers it.
class Permutation {
 public:
  explicit Permutation(uint32_t size = 0)
      : size_(size),
        width_(larger(uint32_t(std::ceil(std::sqrt(double(size)))), 3U)),
        height_(larger(ceil_div(size, width_), 2U)),
        round_pairs_(size < 4096 ? 8 : 2) {}  // small grids mix slowly

  SCHUSS_HD uint32_t size() const { return size_; }

  SCHUSS_HD uint32_t operator()(uint64_t key, uint32_t index) const {
    uint32_t high = index / width_;
    uint32_t low = index - high * width_;
    do {  // the few grid cells past the end are walked through
      auto round_key = uint32_t(key);
      const auto stride = uint32_t(key >> 32) | 1;
      for (int pair = 0; pair < round_pairs_; ++pair) {
        high = shift(high, low + (round_key += stride), height_);
        low = shift(low, high + (round_key += stride), width_);
      }
      index = high * width_ + low;
    } while (index >= size_);
    return index;
  }

 private:
  SCHUSS_HD static uint32_t shift(uint32_t value, uint32_t seed, uint32_t range) {
    seed *= 0x9E3779B1U;
    seed = (seed ^ (seed >> 15)) * 0x85EBCA6BU;
    seed = (seed ^ (seed >> 13)) * 0xC2B2AE35U;
    value += below(seed, range);
    return smaller(value, value - range);  // unsigned: wraps unless value >= range
  }

  uint32_t size_, width_, height_;
  int round_pairs_;
};

class Sampler {
 public:
  Sampler() = default;  // rows in file order
  Sampler(Sampling kind, int64_t rows, int64_t batch, uint64_t seed, int64_t epoch)
      : kind_(kind),
        batch_(uint32_t(batch)),
        key_(random_bits(random_bits(seed, 0), uint64_t(epoch))),
        permute_(uint32_t(kind == Sampling::blocks ? rows / batch : rows)) {}

  // Whether two batches of one epoch may share a row.
  SCHUSS_HD bool repeats() const { return kind_ == Sampling::uniform; }

  SCHUSS_HD uint32_t row(int64_t at) const {
    const auto position = uint32_t(at);
    if (kind_ == Sampling::sequential) return position;
    if (kind_ == Sampling::shuffle) return permute_(key_, position);
    const uint32_t step = position / batch_;
    const uint32_t within = position - step * batch_;
    if (kind_ == Sampling::uniform) return permute_(random_bits(key_, step), within);
    return step < permute_.size() ? permute_(key_, step) * batch_ + within : position;
  }

 private:
  Sampling kind_ = Sampling::sequential;
  uint32_t batch_ = 1;
  uint64_t key_ = 0;
  Permutation permute_;
};

// The first `count` positions of a sampler.
struct Sample {
  Sampler sampler;
  int64_t count = 0;
};

}  // namespace schuss
