// Results as JSON and CSV.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "schuss/train.hpp"

namespace schuss::cli {

using Json = nlohmann::ordered_json;

// Indented, with a final newline.
std::string pretty(const Json& json);

Json describe(const Shape& shape);
Json describe(const Choices& choices);
Json describe(const Result& result, double load_seconds);

std::string history_csv(const std::vector<Check>& history);

}  // namespace schuss::cli
