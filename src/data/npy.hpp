#pragma once

#include <string>
#include <vector>

#include "schuss/kinds.hpp"
#include "src/base/buffer.hpp"
#include "src/data/input.hpp"

namespace schuss {

// One array in NumPy's .npy format. Construction reads the header; read the values once.
class NpyArray {
 public:
  NpyArray(Input& input, std::string name);

  const std::string& name() const { return name_; }
  const std::vector<std::int64_t>& shape() const { return shape_; }
  std::string shape_text() const;
  std::int64_t size() const { return size_; }
  bool is_text() const { return kind_ == 'U' || kind_ == 'S'; }

  // The narrowest precision that holds every value of the array's type.
  Precision precision() const;

  // In row-major order. An integer T takes only integers that it can hold.
  template <class T>
  Buffer<T> numbers();
  std::vector<std::string> texts();

 private:
  void parse_header(const std::string& header);
  void read_exactly(void* to, std::int64_t bytes);
  void read_items(char* to, std::int64_t count);
  void expect_end();
  template <class Stored, class T>
  void convert(Buffer<T>& to);

  Input& input_;
  std::string name_;
  char kind_ = 0;
  std::int64_t item_bytes_ = 0;
  bool big_endian_ = false, column_major_ = false;
  std::vector<std::int64_t> shape_;
  std::int64_t size_ = 1;
};

}  // namespace schuss
