#include <fmt/format.h>

#include <charconv>
#include <iterator>
#include <utility>

#include "kernels/math/loss.hpp"
#include "schuss/model.hpp"

namespace schuss {
namespace {

bool is_number(const std::string& text) {
  double value = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, value).ptr == end && std::isfinite(value);
}

// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0 && !is_number(text)) text.insert(text.begin(), '\'');
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string cell = "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

}  // namespace

void write_predictions(std::ostream& out, const Model& model, const std::vector<double>& scores,
                       bool with_scores) {
  const bool probabilities = model.loss == Loss::logistic;
  std::string text = "prediction";
  std::vector<std::string> cells;
  for (const std::string& label : model.classes) {
    cells.push_back(csv_cell(label));
    if (probabilities) text += fmt::format(",{}", csv_cell(fmt::format("p_{}", label)));
  }
  text += with_scores ? ",score\n" : "\n";

  const auto add_number = [&](double value) {
    fmt::format_to(std::back_inserter(text), "{}", value);
  };
  const auto add_column = [&](double value) { text += ',', add_number(value); };
  for (const double z : scores) {
    if (cells.empty()) {
      add_number(z);
    } else {
      text += cells[z > 0 ? 1 : 0];
    }
    if (probabilities) {  // each from its own side, so that a tiny one keeps its digits
      add_column(-Logistic::slope(z, 1.0));
      add_column(Logistic::slope(z, -1.0));
    }
    if (with_scores) add_column(z);
    text += '\n';
    if (text.size() > 1 << 16) out << std::exchange(text, {});
  }
  out << text;
}

}  // namespace schuss
