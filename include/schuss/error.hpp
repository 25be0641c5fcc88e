#pragma once

#include <stdexcept>

namespace schuss {

// Bad arguments, config or data. The message says where, what was found and what would work.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The input was fine, but the device or the disk failed.
class RunError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace schuss
