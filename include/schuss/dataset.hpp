#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "schuss/kinds.hpp"
#include "schuss/rows.hpp"
#include "schuss/synthetic.hpp"

namespace schuss {

using Rows = std::variant<DenseRows<float>, DenseRows<double>, CsrRows<float>, CsrRows<double>>;

struct Shape {
  std::int64_t rows = 0;
  std::int64_t features = 0;
  std::int64_t entries = 0;  // stored values
  Layout layout = Layout::dense;
  Precision precision = Precision::float32;

  std::int64_t bytes() const;
};

// Rows in host memory, and whatever keeps them alive. Copies share the rows.
struct Matrix {
  Rows rows;
  std::shared_ptr<const void> owner;

  Shape shape() const;
};

// One label per row. Text labels are positions in `names`, which is sorted.
struct Labels {
  std::vector<double> values;
  std::vector<std::string> names;
  std::string first_missing;  // says where a row lacks a usable label; such data only gets scores
};

struct Dataset {
  Matrix matrix;
  Labels labels;
  std::optional<Synthetic> synthetic;  // stands in for both, until a backend generates it
  std::string name;                    // what messages call it
  std::optional<int> index_base;       // of the LIBSVM text that it came from
};

// One file, or a pair of .npy files.
struct DataFile {
  std::filesystem::path path;
  std::filesystem::path labels;
};

// Shards, read in order; or a recipe.
using Source = std::variant<std::vector<DataFile>, Synthetic>;

enum class Format { libsvm, npz, npy };

// Whatever is left unset follows the file.
struct ReadOptions {
  std::optional<Format> format;
  std::optional<int> index_base;
  std::optional<std::int64_t> features;
  std::optional<Layout> layout;
  std::optional<Precision> precision;  // unset: the narrowest that loses nothing
  int threads = 0;                     // 0: the cores available
};

// Throws InputError, naming the file and the place in it.
Dataset read_dataset(const Source& source, const ReadOptions& options = {});

// Checks the caller's arrays and wraps them. The rows are neither copied nor changed, and must
// outlive the result.
Dataset view_dataset(const Rows& rows, std::span<const double> labels = {});

}  // namespace schuss
