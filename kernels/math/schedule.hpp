#pragma once

#include <cmath>

#include "kernels/math/portable.hpp"
#include "schuss/kinds.hpp"

namespace schuss {

// The step size at step t, counted from 0 over the whole run.
struct Schedule {
  Decay decay = Decay::constant;
  double step = 0;
  double offset = 1;

  template <class Real>
  SCHUSS_HD Real at(int64_t t) const {
    if (decay == Decay::constant) return Real(step);
    const Real time = Real(t) + Real(offset);
    return Real(step) / (decay == Decay::inverse ? time : std::sqrt(time));
  }
};

}  // namespace schuss
