// Views of a feature matrix. They own nothing, and may point to host or device memory.
#pragma once

#include <cstdint>

namespace schuss {

inline constexpr std::int64_t kMaxRows = (std::int64_t{1} << 31) - 1;
inline constexpr std::int64_t kMaxFeatures = std::int64_t{1} << 28;

// Row-major values. Row i starts `i * pitch` values in.
template <class T>
struct DenseRows {
  using Real = T;
  static constexpr bool dense = true;

  const T* values = nullptr;
  std::int64_t rows = 0;
  std::int64_t features = 0;
  std::int64_t pitch = 0;

  constexpr const T* row(std::int64_t i) const { return values + i * pitch; }
  constexpr std::int64_t entries() const { return rows * features; }
};

// Compressed sparse rows. Row i holds entries offsets[i] to offsets[i + 1], by rising column.
template <class T>
struct CsrRows {
  using Real = T;
  static constexpr bool dense = false;

  const std::int64_t* offsets = nullptr;
  const std::uint32_t* columns = nullptr;
  const T* values = nullptr;
  std::int64_t rows = 0;
  std::int64_t features = 0;

  constexpr std::int64_t entries() const { return offsets[rows]; }
};

}  // namespace schuss
