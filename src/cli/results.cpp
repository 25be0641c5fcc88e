#include "src/cli/results.hpp"

#include <fmt/core.h>

#include "src/base/names.hpp"

namespace schuss::cli {

std::string pretty(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json describe(const Shape& shape) {
  return {{"rows", shape.rows},
          {"features", shape.features},
          {"entries", shape.entries},
          {"layout", name_of(shape.layout)},
          {"precision", name_of(shape.precision)},
          {"bytes", shape.bytes()}};
}

Json describe(const Choices& choices) {
  return {{"loss", name_of(choices.loss)},
          {"l2", choices.l2},
          {"algorithm", name_of(choices.algorithm)},
          {"batch_size", choices.batch_size},
          {"step", choices.step},
          {"device", choices.device},
          {"plan", choices.plan},
          {"threads", choices.threads},
          {"data", describe(choices.shape)}};
}

Json describe(const Result& result, double load_seconds) {
  const Check& last = result.last;
  return {{"status", name_of(result.status)},
          {"objective", result.model ? Json(last.objective) : Json()},
          {"gap", result.model && last.gap ? Json(*last.gap) : Json()},
          {"epochs", last.epoch},
          {"passes", last.passes},
          {"device", result.choices.device},
          {"seconds", {{"load", load_seconds}, {"train", last.seconds}}}};
}

std::string history_csv(const std::vector<Check>& history) {
  std::string text = "epoch,passes,seconds,step,objective,gap\n";
  for (const Check& check : history) {
    text +=
        fmt::format("{},{:.6g},{:.6g},{},{},{}\n", check.epoch, check.passes, check.seconds,
                    check.step, check.objective, check.gap ? fmt::format("{}", *check.gap) : "");
  }
  return text;
}

}  // namespace schuss::cli
