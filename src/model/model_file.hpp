#pragma once

#include <ostream>

#include "schuss/model.hpp"

namespace schuss {

inline constexpr const char* kModelFileName = "model.safetensors";  // in a run's directory

void write_model(std::ostream& out, const Model& model);

}  // namespace schuss
