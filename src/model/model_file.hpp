#pragma once

#include <ostream>

#include "schuss/model.hpp"

namespace schuss {

inline constexpr const char* kModelFileName = "model.safetensors";  // in a run's directory

// The path itself, or the model in the run's directory that it names.
std::filesystem::path model_file(const std::filesystem::path& path);

void write_model(std::ostream& out, const Model& model);

}  // namespace schuss
