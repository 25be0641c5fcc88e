// Losses of a score z against a target y. Classifiers take y in {-1, +1}.
//
// slope is the derivative in z. conjugate(a) is sup_z (a z - value(z)), and is only asked for a
// slope that has been scaled by a factor in [0, 1].
#pragma once

#include <cmath>

#include "kernels/math/portable.hpp"
#include "schuss/kinds.hpp"

namespace schuss {

// log(1 + exp(-y z))
struct Logistic {
  static constexpr bool classifies = true;
  static constexpr double max_curvature = 0.25;  // bounds the step size

  SCHUSS_HD static double value(double z, double y) {
    const double margin = y * z;  // exp only sees -|margin|, so it cannot overflow
    return larger(-margin, 0.0) + std::log1p(std::exp(-std::abs(margin)));
  }
  template <class Real>
  SCHUSS_HD static Real slope(Real z, Real y) {
    return -y / (1 + std::exp(y * z));
  }
  SCHUSS_HD static double conjugate(double a, double y) {
    const double p = -a * y;
    return p > 0 && p < 1 ? p * std::log(p) + (1 - p) * std::log1p(-p) : 0;
  }
};

// (z - y)² / 2
struct Squared {
  static constexpr bool classifies = false;
  static constexpr double max_curvature = 1;

  SCHUSS_HD static double value(double z, double y) { return (z - y) * (z - y) / 2; }
  template <class Real>
  SCHUSS_HD static Real slope(Real z, Real y) {
    return z - y;
  }
  SCHUSS_HD static double conjugate(double a, double y) { return a * (a / 2 + y); }
};

// max(0, 1 - y z)
struct Hinge {
  static constexpr bool classifies = true;
  // The kink has no curvature bound. This one lets a step move a margin by about 1.
  static constexpr double max_curvature = 1;

  SCHUSS_HD static double value(double z, double y) { return larger(1 - y * z, 0.0); }
  template <class Real>
  SCHUSS_HD static Real slope(Real z, Real y) {
    return y * z < 1 ? -y : Real(0);
  }
  SCHUSS_HD static double conjugate(double a, double y) { return a * y; }
};

// Calls `use` with the struct of the named loss. A new loss is registered here.
template <class Use>
SCHUSS_HD auto with_loss(Loss loss, Use use) {
  if (loss == Loss::logistic) return use(Logistic{});
  if (loss == Loss::squared) return use(Squared{});
  return use(Hinge{});
}

template <class Real>
SCHUSS_HD Real loss_slope(Loss loss, Real z, Real y) {
  return with_loss(loss, [=](auto l) { return l.slope(z, y); });
}

SCHUSS_HD double loss_value(Loss loss, double z, double y) {
  return with_loss(loss, [=](auto l) { return l.value(z, y); });
}

SCHUSS_HD double loss_conjugate(Loss loss, double a, double y) {
  return with_loss(loss, [=](auto l) { return l.conjugate(a, y); });
}

SCHUSS_HD double max_curvature(Loss loss) {
  return with_loss(loss, [](auto l) { return l.max_curvature; });
}

SCHUSS_HD bool classifies(Loss loss) {
  return with_loss(loss, [](auto l) { return l.classifies; });
}

}  // namespace schuss
