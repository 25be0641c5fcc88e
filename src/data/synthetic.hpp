#pragma once

#include "schuss/dataset.hpp"

namespace schuss {

Shape shape_of(const Synthetic& recipe, Precision precision);

// The recipe's rows and labels, in host memory.
Dataset generate(const Synthetic& recipe, Precision precision, int threads);

}  // namespace schuss
