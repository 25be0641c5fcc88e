// Scores and metrics of a model on a data set.
#include <algorithm>
#include <numeric>

#include "schuss/model.hpp"
#include "src/backend/cpu/passes.hpp"
#include "src/base/buffer.hpp"
#include "src/base/fail.hpp"
#include "src/base/text.hpp"
#include "src/data/labels.hpp"
#include "src/data/synthetic.hpp"

namespace schuss {
namespace {

// Sparse formats leave out trailing zeros, so their width may differ. An array's should not.
void check_width(const Model& model, const Dataset& data, const Notify& notify) {
  const Shape shape = data.matrix.shape();
  const int64_t known = std::ssize(model.weights);
  if (shape.features != known && shape.layout == Layout::dense && !data.index_base) {
    refuse("{} has {} features, but the model has {}", data.name, shape.features, known);
  }
  if (shape.features == 0 && known > 0 && notify)
    notify(data.name + " has no features, so every row gets the same score");
  if (shape.features > known && notify) {
    notify(fmt::format("{} has {} features; those beyond the model's {} are ignored", data.name,
                       shape.features, known));
  }
}

// Each row's label as -1 or +1.
std::vector<double> class_targets(const Model& model, const Dataset& data) {
  std::map<double, double> signs;
  std::vector<double> targets;
  targets.reserve(data.labels.values.size());
  for (const double label : data.labels.values) {
    const auto [known, fresh] = signs.try_emplace(label);
    if (fresh) {
      const std::string text = label_text(data.labels, label);
      if (text != model.classes[0] && text != model.classes[1]) {
        refuse("{}: row {} (from 0) has the label {}; the model knows {} and {}", data.name,
               targets.size(), shown(text), shown(model.classes[0]), shown(model.classes[1]));
      }
      known->second = text == model.classes[1] ? 1 : -1;
    }
    targets.push_back(known->second);
  }
  return targets;
}

double mean_loss(Loss loss, const std::vector<double>& scores, const std::vector<double>& targets,
                 int threads) {
  const RowState<double> state{scores.data(), targets.data(), nullptr};
  const Sample rows{{}, std::ssize(scores)};
  return cpu::sum_rows(state, {RowMap::Kind::loss, loss}, rows, threads).value / double(rows.count);
}

Metrics class_metrics(Loss loss, const std::vector<double>& scores,
                      const std::vector<double>& targets, int threads) {
  double wrong = 0;
  for (std::size_t row = 0; row < scores.size(); ++row) {
    wrong += (scores[row] > 0) != (targets[row] > 0) ? 1 : 0;
  }
  const auto rows = double(scores.size());
  return {{"accuracy", (rows - wrong) / rows},
          {"error", wrong / rows},
          {loss == Loss::logistic ? "log_loss" : "hinge_loss",
           mean_loss(loss, scores, targets, threads)}};
}

Metrics regression_metrics(const std::vector<double>& scores, const std::vector<double>& targets,
                           int threads) {
  const double error = mean_loss(Loss::squared, scores, targets, threads);
  Metrics metrics{{"rmse", std::sqrt(2 * error)}};
  // R² is undefined when all targets are equal.
  if (std::adjacent_find(targets.begin(), targets.end(), std::not_equal_to<>()) != targets.end()) {
    const double mean = std::reduce(targets.begin(), targets.end()) / double(targets.size());
    const std::vector<double> means(targets.size(), mean);
    metrics["r2"] = 1 - error / mean_loss(Loss::squared, means, targets, threads);
  }
  return metrics;
}

// Recipes give floats, so float32 loses nothing.
Dataset in_memory(const Synthetic& recipe, int threads) {
  return generate(recipe, Precision::float32, thread_count(threads));
}

}  // namespace

Dataset read_for(const Model& model, const Source& source, ReadOptions options) {
  if (!options.index_base) options.index_base = model.index_base;
  return read_dataset(source, options);
}

std::vector<double> score(const Model& model, const Dataset& data, const Notify& notify,
                          int threads) {
  if (data.synthetic) return score(model, in_memory(*data.synthetic, threads), notify, threads);
  check_width(model, data, notify);
  const Shape shape = data.matrix.shape();
  const Buffer<double> weights(shape.features + 1);
  std::copy_n(model.weights.begin(), smaller<int64_t>(shape.features, std::ssize(model.weights)),
              weights.begin());
  weights[shape.features] = model.bias;

  std::vector<double> scores(shape.rows);
  std::visit(
      [&](const auto& x) {
        cpu::score_rows(x, {{}, x.rows}, weights.data(), scores.data(), thread_count(threads));
      },
      data.matrix.rows);
  const auto bad =
      std::find_if(scores.begin(), scores.end(), [](double z) { return !std::isfinite(z); });
  if (bad != scores.end()) {
    refuse(
        "{}: the score of row {} (from 0) overflows; expected features of the size seen in "
        "training",
        data.name, bad - scores.begin());
  }
  return scores;
}

Metrics evaluate(const Model& model, const Dataset& data, const Notify& notify, int threads) {
  if (data.synthetic) return evaluate(model, in_memory(*data.synthetic, threads), notify, threads);
  require_labels(data);
  const std::vector<double> scores = score(model, data, notify, threads);
  if (classifies(model.loss)) {
    return class_metrics(model.loss, scores, class_targets(model, data), thread_count(threads));
  }
  if (!data.labels.names.empty()) {
    refuse("{} has text labels, such as {}; a regression model needs numbers", data.name,
           shown(data.labels.names[0]));
  }
  return regression_metrics(scores, data.labels.values, thread_count(threads));
}

}  // namespace schuss
