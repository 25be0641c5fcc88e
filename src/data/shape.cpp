#include "schuss/dataset.hpp"

namespace schuss {

std::int64_t Shape::bytes() const {
  const std::int64_t value = precision == Precision::float32 ? 4 : 8;
  return layout == Layout::dense ? entries * value : entries * (value + 4) + (rows + 1) * 8;
}

Shape Matrix::shape() const {
  return std::visit(
      []<class X>(const X& x) {
        return Shape{x.rows, x.features, x.entries(), X::dense ? Layout::dense : Layout::csr,
                     sizeof(typename X::Real) == 4 ? Precision::float32 : Precision::float64};
      },
      rows);
}

}  // namespace schuss
