#pragma once

#include "schuss/train.hpp"
#include "src/backend/backend.hpp"

namespace schuss {

// What is to be fitted, once the labels have been looked at.
struct Objective {
  Problem problem;
  Model model;  // with weights of 0
};

// Refuses labels that do not suit the loss. `data` must outlive the result.
Objective define_objective(const Config& config, const Dataset& data);

}  // namespace schuss
