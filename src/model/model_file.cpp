// Models as safetensors: a 64-bit length, a JSON header, then the values. docs/commands.md gives
// the fields.
#include "src/model/model_file.hpp"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "kernels/math/loss.hpp"
#include "src/base/fail.hpp"
#include "src/base/files.hpp"
#include "src/base/names.hpp"

namespace schuss {
namespace {

using Json = nlohmann::json;

constexpr int kFormatVersion = 1;

Json tensor_entry(const Json& shape, std::size_t first, std::size_t count) {
  return {{"dtype", "F64"}, {"shape", shape}, {"data_offsets", {8 * first, 8 * (first + count)}}};
}

// Thrown while reading; `load_model` adds the file's name.
void require(bool holds, const char* fault) {
  if (!holds) throw std::invalid_argument(fault);
}

std::vector<double> read_tensor(const Json& entry, std::size_t dimensions, std::string_view bytes) {
  const auto shape = entry.at("shape").get<std::vector<std::size_t>>();
  const auto [begin, end] = entry.at("data_offsets").get<std::pair<std::size_t, std::size_t>>();
  require(begin <= end && end <= bytes.size(), "it is truncated");
  require(entry.at("dtype") == "F64" && shape.size() == dimensions && shape[0] == 1 &&
              (end - begin) % 8 == 0 && shape.back() == (end - begin) / 8,
          "a tensor has the wrong type or shape");
  std::vector<double> values(shape.back());
  std::copy_n(bytes.data() + begin, end - begin, reinterpret_cast<char*>(values.data()));
  require(std::all_of(values.begin(), values.end(), [](double v) { return std::isfinite(v); }),
          "a weight is not finite");
  return values;
}

Model parse_model(std::string_view bytes, const std::string& name) {
  std::uint64_t length = 0;
  require(bytes.size() > sizeof length, "it is too short");
  std::memcpy(&length, bytes.data(), sizeof length);
  bytes.remove_prefix(sizeof length);
  require(length <= bytes.size(), "it is not a safetensors file, or is truncated");
  const Json header = Json::parse(bytes.substr(0, length));
  const Json& metadata = header.at("__metadata__");
  // safetensors allows only strings there, so other values are JSON inside one.
  const auto field = [&](const char* key) {
    return Json::parse(metadata.at(key).get<std::string>());
  };
  const int version = field("schuss_format").get<int>();
  if (version > kFormatVersion) {
    refuse("{} has model format {}, and this schuss reads up to {}; upgrade schuss", name, version,
           kFormatVersion);
  }

  Model model;
  const std::optional<Loss> loss = named<Loss>(metadata.at("loss").get<std::string>());
  require(loss && metadata.at("type") == "linear", "its type or loss is unknown");
  model.loss = *loss;
  model.l2 = field("l2").get<double>();
  model.intercept = field("intercept").get<bool>();
  model.classes = field("labels").get<std::vector<std::string>>();
  require(model.classes.size() == (classifies(model.loss) ? 2 : 0),
          "its labels do not suit its loss");
  if (!field("index_base").is_null()) model.index_base = field("index_base").get<int>();
  require(model.index_base.value_or(0) == 0 || model.index_base == 1, "its index base is wrong");
  model.weights = read_tensor(header.at("weight"), 2, bytes.substr(length));
  model.bias = read_tensor(header.at("bias"), 1, bytes.substr(length))[0];
  return model;
}

}  // namespace

void write_model(std::ostream& out, const Model& model) {
  const std::size_t features = model.weights.size();
  const Json metadata{{"schuss_format", Json(kFormatVersion).dump()},
                      {"type", "linear"},
                      {"loss", name_of(model.loss)},
                      {"l2", Json(model.l2).dump()},
                      {"intercept", Json(model.intercept).dump()},
                      {"labels", Json(model.classes).dump()},
                      {"index_base", (model.index_base ? Json(*model.index_base) : Json()).dump()}};
  std::string header = Json{{"__metadata__", metadata},
                            {"weight", tensor_entry({1, features}, 0, features)},
                            {"bias", tensor_entry(Json::array({1}), features, 1)}}
                           .dump();
  header.resize(round_up<std::size_t>(header.size(), 8), ' ');  // aligns the values

  const auto put = [&](const void* from, std::size_t bytes) {
    out.write(static_cast<const char*>(from), std::streamsize(bytes));
  };
  const std::uint64_t length = header.size();
  put(&length, sizeof length);
  put(header.data(), length);
  put(model.weights.data(), 8 * features);
  put(&model.bias, 8);
}

void save_model(const Model& model, const std::filesystem::path& file, bool overwrite) {
  if (!overwrite && is_taken(file)) refuse("{} exists; choose another name", file.string());
  StagedFile staged(file);
  write_model(staged.out(), model);
  staged.publish();
}

std::filesystem::path model_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ? path / kModelFileName : path;
}

Model load_model(const std::filesystem::path& path) {
  const std::filesystem::path file = model_file(path);
  const std::string bytes = read_file(file);
  const auto refuse_file = [&](std::string_view fault) {
    return InputError(
        fmt::format("{} is not a schuss model: {}; expected a run's directory, or its {}",
                    file.string(), fault, kModelFileName));
  };
  try {
    return parse_model(bytes, file.string());
  } catch (const std::invalid_argument& error) {
    throw refuse_file(error.what());
  } catch (const Json::exception&) {
    throw refuse_file("its header is damaged, or lacks schuss's fields");
  }
}

}  // namespace schuss
