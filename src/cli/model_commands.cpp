// The commands that use a saved model.
#include <iostream>

#include "src/base/fail.hpp"
#include "src/base/files.hpp"
#include "src/base/names.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/console.hpp"
#include "src/cli/results.hpp"
#include "src/model/model_file.hpp"

namespace schuss::cli {
namespace {

namespace fs = std::filesystem;

Dataset read_rows(const Model& model, const ScoringArguments& arguments) {
  return read_for(model, std::vector<DataFile>{{arguments.file, arguments.labels.value_or("")}});
}

// Renaming over a device or a pipe would destroy it, and over the input would lose that.
void check_output_file(const fs::path& out, bool overwrite, const ScoringArguments& arguments) {
  std::error_code ignored;
  if (!fs::is_directory(fs::absolute(out, ignored).parent_path(), ignored)) {
    refuse("--out {}: its directory does not exist", out.string());
  }
  if (!is_taken(out)) return;
  if (!fs::is_regular_file(fs::symlink_status(out, ignored))) {
    refuse("--out {} is not an ordinary file; leave --out off to write to standard output",
           out.string());
  }
  if (fs::equivalent(out, arguments.file, ignored) ||
      fs::equivalent(out, model_file(arguments.model), ignored)) {
    refuse("--out {} is one of the inputs; choose another name", out.string());
  }
  if (!overwrite) refuse("{} exists; choose another --out, or pass --overwrite", out.string());
}

}  // namespace

int predict_command(const ScoringArguments& arguments, const Destination& destination,
                    bool with_scores) {
  if (destination.out) check_output_file(*destination.out, destination.overwrite, arguments);
  const Model model = load_model(arguments.model);
  const std::vector<double> scores = score(model, read_rows(model, arguments), say);
  if (destination.out) {
    StagedFile file(*destination.out);
    write_predictions(file.out(), model, scores, with_scores);
    file.publish();
  } else {
    write_predictions(std::cout, model, scores, with_scores);
  }
  return kDone;
}

int evaluate_command(const ScoringArguments& arguments) {
  const Model model = load_model(arguments.model);
  const Dataset data = read_rows(model, arguments);
  Json metrics = evaluate(model, data, say);
  metrics["rows"] = data.matrix.shape().rows;
  std::cout << pretty(metrics);
  return kDone;
}

// Coefficients are named by their LIBSVM index, or else by their column, from 0.
int inspect_command(const std::string& path) {
  const Model model = load_model(path);
  Json::object_t coefficients;
  coefficients.reserve(model.weights.size());
  for (std::size_t j = 0; j < model.weights.size(); ++j) {  // appends, without a search per key
    coefficients.emplace_back(std::to_string(j + model.index_base.value_or(0)), model.weights[j]);
  }
  Json json{{"type", "linear"},
            {"loss", name_of(model.loss)},
            {"l2", model.l2},
            {"intercept", model.intercept},
            {"labels", model.classes},
            {"features", model.weights.size()},
            {"index_base", model.index_base ? Json(*model.index_base) : Json()},
            {"bias", model.bias}};
  json["coefficients"] = std::move(coefficients);
  std::cout << pretty(json);
  return kDone;
}

}  // namespace schuss::cli
