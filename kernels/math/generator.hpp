// The entries and targets of a synthetic data set, each a pure function of its place.
//
// Values have variance 1. Planted weights have variance 1 over the entries of a row. Every
// product has two float factors and is exact in double, so fused multiply-adds change nothing
// and all devices agree to the bit.
#pragma once

#include <cmath>

#include "kernels/math/random.hpp"
#include "schuss/synthetic.hpp"

namespace schuss {

class Generator {
 public:
  explicit Generator(const Synthetic& recipe)
      : recipe_(recipe),
        model_key_(random_bits(recipe.seed, 1)),
        row_key_(random_bits(random_bits(recipe.seed, 2), recipe.draw)),
        weight_scale_(float(1 / std::sqrt(double(larger<int64_t>(row_entries(), 1))))) {}

  SCHUSS_HD int64_t row_entries() const {
    return recipe_.nonzeros > 0 ? recipe_.nonzeros : recipe_.features;
  }

  SCHUSS_HD float value(int64_t row, int64_t entry) const { return bell(bits(row, 2 * entry + 1)); }

  // Each entry of a sparse row draws from its own band of columns, so columns rise and differ.
  SCHUSS_HD uint32_t column(int64_t row, int64_t entry) const {
    if (recipe_.nonzeros == 0) return uint32_t(entry);
    const uint32_t first = band(entry);
    return first + below(uint32_t(bits(row, 2 * entry + 2)), band(entry + 1) - first);
  }

  SCHUSS_HD float planted_weight(uint32_t column) const {
    return bell(random_bits(model_key_, column)) * weight_scale_;
  }

  SCHUSS_HD float target(int64_t row) const {
    double z = double(float(recipe_.noise)) * double(bell(bits(row, 0)));
    for (int64_t k = 0; k < row_entries(); ++k) {
      z += double(value(row, k)) * double(planted_weight(column(row, k)));
    }
    if (recipe_.task == Task::regression) return float(z);
    return z > 0 ? 1.0F : -1.0F;
  }

 private:
  SCHUSS_HD uint64_t bits(int64_t row, int64_t counter) const {
    return random_bits(random_bits(row_key_, uint64_t(row)), uint64_t(counter));
  }

  // The first column of a band. Bands grow as (entry / nonzeros) to the power 1 + skew.
  SCHUSS_HD uint32_t band(int64_t entry) const {
    int64_t spare = recipe_.features - recipe_.nonzeros;
    for (int64_t power = 0; power <= recipe_.skew; ++power)
      spare = spare * entry / recipe_.nonzeros;
    return uint32_t(entry + spare);
  }

  Synthetic recipe_;
  uint64_t model_key_, row_key_;
  float weight_scale_;
};

}  // namespace schuss
