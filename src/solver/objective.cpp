#include "src/solver/objective.hpp"

#include <algorithm>
#include <set>

#include "src/base/fail.hpp"
#include "src/base/names.hpp"
#include "src/base/parallel.hpp"
#include "src/base/text.hpp"
#include "src/data/labels.hpp"
#include "src/data/matrix.hpp"
#include "src/data/synthetic.hpp"

namespace schuss {
namespace {

// The first few distinct labels, in order.
std::vector<double> some_labels(const std::vector<double>& values) {
  std::set<double> seen;
  for (std::size_t row = 0; row < values.size() && seen.size() < 4; ++row) seen.insert(values[row]);
  return {seen.begin(), seen.end()};
}

std::string examples(const Dataset& data, const std::vector<double>& labels) {
  std::vector<std::string> texts;
  texts.reserve(labels.size());
  for (const double label : labels) texts.push_back(shown(label_text(data.labels, label)));
  return listed(texts, "and");
}

Loss automatic_loss(const Dataset& data, const std::vector<double>& distinct) {
  if (distinct.size() <= 2 || !data.labels.names.empty()) return Loss::logistic;
  const auto& values = data.labels.values;
  if (std::all_of(values.begin(), values.end(), [](double y) { return y == std::floor(y); })) {
    refuse(
        "{} has more than two labels, all whole numbers (such as {}), so they could be classes "
        "or amounts; set model.loss to \"squared\" to fit amounts",
        data.name, examples(data, distinct));
  }
  return Loss::squared;
}

void check_classes(const Dataset& data, Loss loss, const std::vector<double>& distinct) {
  if (larger(-distinct.front(), distinct.back()) >= 0x1p53) {
    refuse("{} has labels of 16 digits or more, which lose digits as numbers; store them as text",
           data.name);
  }
  if (distinct.size() == 1) {
    refuse("{} has only one class, {}; a classifier needs rows of two", data.name,
           examples(data, distinct));
  }
  if (distinct.size() > 2) {
    refuse("{} has more than two labels (such as {}), but the {} loss needs exactly two{}",
           data.name, examples(data, distinct), name_of(loss),
           data.labels.names.empty() ? "; for amounts, set model.loss to \"squared\"" : "");
  }
}

void check_amounts(const Dataset& data, Precision precision) {
  if (!data.labels.names.empty()) {
    refuse(
        "{} has text labels, such as {}, but the squared loss needs numbers; set model.loss to "
        "\"logistic\" or \"hinge\"",
        data.name, shown(data.labels.names[0]));
  }
  // Beyond these, the steps' sums or the objective's squares overflow.
  const double most = precision == Precision::float32 ? 1e30 : 1e140;
  const auto& values = data.labels.values;
  const auto big =
      std::find_if(values.begin(), values.end(), [=](double y) { return std::abs(y) > most; });
  if (big != values.end()) {
    refuse("{}: row {} (from 0) has the label {}; expected at most {} in {}, so rescale the labels",
           data.name, big - values.begin(), *big, most, name_of(precision));
  }
}

// Float32 would flatten labels that lie far from 0, such as timestamps. This is what to take off.
double far_offset(const std::vector<double>& labels) {
  const auto [least, most] = std::minmax_element(labels.begin(), labels.end());
  return std::abs(*least) > 16 * (*most - *least) ? *least : 0;
}

Objective from_labels(const Config& config, const Dataset& data) {
  require_labels(data);
  Objective objective;
  Problem& problem = objective.problem;
  problem.matrix = data.matrix;
  if (const Shape shape = data.matrix.shape(); shape.precision != config.precision) {
    problem.matrix = join({{data.matrix}}, shape.features, shape.layout, config.precision, 1);
    check_rows(problem.matrix.rows, data.name, thread_count(config.threads.value_or(0)));
  }
  problem.shape = problem.matrix.shape();
  problem.labels = data.labels.values;

  const std::vector<double> distinct = some_labels(data.labels.values);
  Model& model = objective.model;
  model.loss = config.model.loss ? *config.model.loss : automatic_loss(data, distinct);
  if (classifies(model.loss)) {
    check_classes(data, model.loss, distinct);
    problem.positive = distinct[1];
    model.classes = {label_text(data.labels, distinct[0]), label_text(data.labels, distinct[1])};
  } else {
    check_amounts(data, config.precision);
    // A named algorithm starts from a bias of 0, as published.
    if (config.model.intercept && !config.solver.algorithm)
      problem.centre = far_offset(data.labels.values);
  }
  return objective;
}

Objective from_recipe(const Config& config, const Synthetic& recipe) {
  Objective objective;
  objective.problem.synthetic = recipe;
  objective.problem.shape = shape_of(recipe, config.precision);
  const bool has_classes = recipe.task == Task::classification;
  Model& model = objective.model;
  model.loss = config.model.loss.value_or(has_classes ? Loss::logistic : Loss::squared);
  if (classifies(model.loss) && !has_classes) {
    refuse(
        "model.loss is \"{}\", but synthetic.task is \"regression\"; set it to \"classification\"",
        name_of(model.loss));
  }
  if (classifies(model.loss)) model.classes = {"-1", "1"};
  return objective;
}

}  // namespace

Objective define_objective(const Config& config, const Dataset& data) {
  validate(config);
  Objective objective =
      data.synthetic ? from_recipe(config, *data.synthetic) : from_labels(config, data);
  const Shape& shape = objective.problem.shape;
  Model& model = objective.model;
  model.l2 = config.model.l2.value_or(1 / double(shape.rows));
  model.intercept = config.model.intercept;
  model.weights.resize(shape.features);
  model.index_base = data.index_base;
  return objective;
}

Dataset read_training_data(const Config& config) {
  const Config::Data& data = config.data;
  if (!data.train) refuse("there is no data to train on; set data.train, or pass --data FILE");
  if (std::holds_alternative<Synthetic>(*data.train) && (data.layout || data.features)) {
    refuse("data.{} does not apply to synthetic data; set its features and nonzeros instead",
           data.layout ? "layout" : "features");
  }
  Dataset result =
      read_dataset(*data.train, {data.format, data.index_base, data.features, data.layout,
                                 config.precision, config.threads.value_or(0)});
  if (!result.index_base && !data.test && !data.validation) {
    if (data.index_base)
      refuse("data.index_base applies only to LIBSVM text, and {} is none", result.name);
    if (data.format && result.synthetic) refuse("data.format applies only to files; remove it");
  }
  return result;
}

}  // namespace schuss
