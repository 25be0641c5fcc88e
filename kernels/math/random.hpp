// Counter-based random numbers: a value depends on its key alone, so no generator has state.
#pragma once

#include "kernels/math/portable.hpp"

namespace schuss {

// The output function of SplitMix64 (Steele, Lea and Flood, 2014) at position `counter`.
SCHUSS_HD uint64_t random_bits(uint64_t key, uint64_t counter) {
  uint64_t z = key + (counter + 1) * 0x9E3779B97F4A7C15ULL;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
  return z ^ (z >> 31);
}

// Mean 0 and variance 1, nearly normal: the sum of four uniform numbers. It avoids logarithms,
// whose last bit differs between devices.
SCHUSS_HD float bell(uint64_t bits) {
  const uint64_t pairs = (bits & 0x0000FFFF0000FFFFULL) + ((bits >> 16) & 0x0000FFFF0000FFFFULL);
  const auto sum = int(uint32_t(pairs) + uint32_t(pairs >> 32));
  return float(sum - 2 * 0xFFFF) * (1.7320508F / 65536);
}

// A whole number below `range`.
SCHUSS_HD uint32_t below(uint32_t bits, uint32_t range) {
  return uint32_t((uint64_t{bits} * range) >> 32);
}

}  // namespace schuss
