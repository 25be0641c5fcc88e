#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "schuss/dataset.hpp"
#include "schuss/kinds.hpp"

namespace schuss {

// Receives what the user should know, but that stops nothing.
using Notify = std::function<void(const std::string&)>;

// score = weights · x + bias, on the user's own columns.
struct Model {
  Loss loss = Loss::logistic;
  double l2 = 0;
  bool intercept = true;
  std::vector<double> weights;
  double bias = 0;
  std::vector<std::string> classes;  // negative, then positive; empty for regression
  std::optional<int> index_base;     // of the LIBSVM text that it was trained on
};

// Writes a safetensors file, whole or not at all. An existing file is an error unless `overwrite`.
void save_model(const Model& model, const std::filesystem::path& file, bool overwrite = false);

// Takes a model file or a run's directory.
Model load_model(const std::filesystem::path& path);

// Reads data to score: no digits are lost, and LIBSVM indices mean what they meant in training.
Dataset read_for(const Model& model, const Source& source, ReadOptions options = {});

// One float64 score per row. Features that the model has not seen are ignored, with a notice.
std::vector<double> score(const Model& model, const Dataset& data, const Notify& notify = {},
                          int threads = 0);

// Classification: accuracy, error and the mean loss. Regression: rmse and r2.
using Metrics = std::map<std::string, double>;
Metrics evaluate(const Model& model, const Dataset& data, const Notify& notify = {},
                 int threads = 0);

// CSV with a header: `prediction`, then `p_LABEL` for logistic models, then `score` if asked.
void write_predictions(std::ostream& out, const Model& model, const std::vector<double>& scores,
                       bool with_scores);

}  // namespace schuss
