#include "kernels/cuda/maps.hpp"

#include <bulk.cuh>
#include <cmath>
#include <simt.cuh>

namespace schuss::gpu {
namespace {

template <class Real>
struct RowTerm {
  RowState<Real> state;
  RowMap map;
  Sampler sampler;

  SCHUSS_HD RowSums operator()(int64_t position) const {
    return map.sums(state, sampler.row(position));
  }
};

template <class Real>
SCHUSS_DEVICE uint32_t biased_exponent(Real value) {
  return value == 0 ? 0 : uint32_t(larger(std::ilogb(double(value)) + 1 + kExponentBias<Real>, 0));
}

}  // namespace

void list_rows(StreamHandle stream, const Sampler& sampler, int64_t first, int64_t count,
               uint32_t* ids) {
  simt::for_each(stream, count, [=] __device__(int64_t k) { ids[k] = sampler.row(first + k); });
}

template <class Real>
RowSums Maps<Real>::sum(StreamHandle stream, Scratch scratch, const RowState<Real>& state,
                        const RowMap& map, const Sample& rows) {
  return simt::sum<RowSums>(stream, scratch, rows.count, RowTerm<Real>{state, map, rows.sampler});
}

template <class Real>
void Maps<Real>::coefficients(StreamHandle stream, const RowState<Real>& state, const RowMap& map,
                              Picks picks, double* out) {
  simt::for_each(stream, picks.count,
                 [=] __device__(int64_t k) { out[k] = map.coefficient(state, picks.ids[k]); });
}

template <class Real>
void Maps<Real>::generate_targets(StreamHandle stream, const Generator& generator, int64_t rows,
                                  Real* targets) {
  simt::for_each(stream, rows,
                 [=] __device__(int64_t row) { targets[row] = generator.target(row); });
}

template <class Real>
void Maps<Real>::generate_dense(StreamHandle stream, const Generator& generator, int64_t rows,
                                int64_t pitch, Real* values) {
  simt::for_each(stream, rows * pitch, [=] __device__(int64_t cell) {
    const int64_t j = cell % pitch;
    values[cell] = j < generator.row_entries() ? generator.value(cell / pitch, j) : 0;
  });
}

template <class Real>
void Maps<Real>::generate_csr(StreamHandle stream, const Generator& generator, int64_t rows,
                              int64_t* offsets, uint32_t* columns, Real* values) {
  const int64_t length = generator.row_entries();
  simt::for_each(stream, rows + 1, [=] __device__(int64_t row) { offsets[row] = row * length; });
  simt::for_each(stream, rows * length, [=] __device__(int64_t e) {
    columns[e] = generator.column(e / length, e % length);
    values[e] = generator.value(e / length, e % length);
  });
}

template <class Real>
void Maps<Real>::survey_columns(StreamHandle stream, const CsrRows<Real>& x, Picks picks,
                                ColumnSurvey survey) {
  constexpr int kLanes = 8;  // per row, so that neighbouring threads read neighbouring entries
  simt::for_each(stream, int64_t{picks.count} * kLanes, [=] __device__(int64_t thread) {
    const auto position = uint32_t(thread / kLanes);
    const int64_t* offsets = x.offsets + picks.place(position, picks.ids[position]);
    for (int64_t e = offsets[0] + thread % kLanes; e < offsets[1]; e += kLanes) {
      simt::atomic_max(survey.exponents + x.columns[e], biased_exponent(x.values[e]));
      simt::atomic_add(survey.uses + x.columns[e], 1U);
    }
  });
}

template <class Real>
void Maps<Real>::start_columns(StreamHandle stream, int64_t features, const uint32_t* exponents,
                               SparseColumn<Real>* columns) {
  simt::for_each(stream, features + 1, [=] __device__(int64_t j) {
    columns[j] = {{}, Real(j < features ? column_scale<Real>(exponents[j]) : 1)};
  });
}

template <class Real>
void Maps<Real>::read_weights(StreamHandle stream, int64_t features,
                              const SparseColumn<Real>* columns, double* out) {
  simt::for_each(stream, features + 1, [=] __device__(int64_t j) { out[j] = columns[j].lazy.u; });
}

template <class Real>
void Maps<Real>::write_field(StreamHandle stream, int64_t features, const double* in, bool mean,
                             SparseColumn<Real>* columns) {
  simt::for_each(stream, features + 1, [=] __device__(int64_t j) {
    (mean ? columns[j].lazy.mean : columns[j].lazy.u) = Real(in[j]);
  });
}

template struct Maps<float>;
template struct Maps<double>;

}  // namespace schuss::gpu
