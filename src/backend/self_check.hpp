#pragma once

#include "src/backend/backend.hpp"

namespace schuss {

struct KernelCheck {
  std::string name;
  bool passed = false;
  std::string detail;
};

// Runs small problems that between them reach every kernel, on the GPU and on the CPU, and reports
// how each compared.
void check_kernels(const Gpu& gpu, const std::function<void(const KernelCheck&)>& report);

}  // namespace schuss
