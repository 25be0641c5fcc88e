#include "src/config/settings.hpp"

#include <charconv>
#include <map>

namespace schuss::config {
namespace {

using std::int64_t;

Table synthetic_settings(Synthetic& s) {
  return {
      setting("rows", s.rows, whole<int64_t>(1, kMaxRows), "Rows to generate."),
      setting("features", s.features, whole<int64_t>(0, kMaxFeatures), "Columns."),
      setting("nonzeros", s.nonzeros, whole<int64_t>(0, kMaxFeatures),
              "Entries per row, stored as CSR. 0 gives dense rows."),
      setting("skew", s.skew, whole<int64_t>(0, 16),
              "Above 0, low columns of sparse rows are far more common than high ones."),
      setting("task", s.task, choice<Task>(), "Labels are the noisy score's sign, or the score."),
      setting("noise", s.noise, positive(Zero::allowed),
              "Standard deviation added to the planted score, whose own is about 1."),
      setting("seed", s.seed, whole<std::uint64_t>(0), "Fixes the planted model and the rows."),
      setting("draw", s.draw, whole<std::uint64_t>(0),
              "Other draws share the planted model, but no rows. By default 0 for training, 1 for "
              "validation and 2 for test data."),
  };
}

bool is_path(const Json& json) { return json.is_string() && !json.get<std::string>().empty(); }

std::optional<DataFile> read_file_entry(const Json& json) {
  if (is_path(json)) return DataFile{json.get<std::string>(), {}};
  const bool pair = json.is_object() && json.size() == 2 && is_path(json.value("X", Json())) &&
                    is_path(json.value("y", Json()));
  if (!pair) return std::nullopt;
  return DataFile{json["X"].get<std::string>(), json["y"].get<std::string>()};
}

std::optional<Source> read_source(const Json& json, const std::string& key, std::uint64_t draw) {
  if (json.is_object() && json.size() == 1 && json.contains("synthetic")) {
    Synthetic recipe;
    recipe.draw = draw;
    read_table(synthetic_settings(recipe), json["synthetic"], key + ".synthetic.");
    return recipe;
  }
  std::vector<DataFile> files;
  for (const Json& entry : json.is_array() ? json : Json::array({json})) {
    const std::optional<DataFile> file = read_file_entry(entry);
    if (!file) return std::nullopt;
    files.push_back(*file);
  }
  return files.empty() ? std::nullopt : std::optional<Source>(files);
}

Json write_source(const Source& source) {
  if (const auto* recipe = std::get_if<Synthetic>(&source)) {
    Synthetic copy = *recipe;
    return {{"synthetic", write_table(synthetic_settings(copy))}};
  }
  const auto text = [](const std::filesystem::path& path) {
    return path.empty() ? "" : std::filesystem::absolute(path).string();
  };
  Json files = Json::array();
  for (const DataFile& file : std::get<std::vector<DataFile>>(source)) {
    files.push_back(file.labels.empty() ? Json(text(file.path))
                                        : Json{{"X", text(file.path)}, {"y", text(file.labels)}});
  }
  return files.size() == 1 ? files[0] : files;
}

Json object_schema(const Json& properties) {
  Json schema{{"type", "object"}, {"additionalProperties", false}, {"properties", properties}};
  for (const auto& item : properties.items()) schema["required"].push_back(item.key());
  return schema;
}

Codec<std::optional<Source>> source(const std::string& key, std::uint64_t draw) {
  const Json path{{"type", "string"}, {"minLength", 1}};
  const Json file{{"anyOf", {path, object_schema({{"X", path}, {"y", path}})}}};
  const Json shards{{"type", "array"}, {"minItems", 1}, {"items", file}};
  Synthetic defaults;
  defaults.draw = draw;
  const Json recipe = object_schema({{"synthetic", table_schema(synthetic_settings(defaults))}});
  return or_null(Codec<Source>{
      {{"anyOf", {file, shards, recipe}}},
      {"a path", R"({"X": path, "y": path})", "a list of those", R"({"synthetic": {...}})"},
      [=](const Json& json) { return read_source(json, key, draw); },
      write_source});
}

Codec<Device> device() {
  const auto read = [](const Json& json) -> std::optional<Device> {
    const std::string text = json.is_string() ? json.get<std::string>() : "";
    if (text == "auto") return Device{};
    if (text == "cpu") return Device{Device::Kind::cpu};
    if (text == "cuda") return Device{Device::Kind::cuda};
    if (!text.starts_with("cuda:")) return std::nullopt;
    Device gpu{Device::Kind::cuda, -1};
    const char* end = text.data() + text.size();
    const bool whole = std::from_chars(text.data() + 5, end, gpu.index).ptr == end;
    return whole && gpu.index >= 0 ? std::optional(gpu) : std::nullopt;
  };
  const auto write = [](const Device& device) -> Json {
    if (device.kind == Device::Kind::cuda) return fmt::format("cuda:{}", device.index);
    return device.kind == Device::Kind::cpu ? "cpu" : "auto";
  };
  return {{{"type", "string"}, {"pattern", "^(auto|cpu|cuda(:[0-9]+)?)$"}},
          {R"("auto")", R"("cpu")", R"("cuda")", R"("cuda:N")"},
          read,
          write};
}

Codec<int64_t> byte_count() {
  const Codec<int64_t> plain = whole<int64_t>(1);
  const auto read = [=](const Json& json) -> std::optional<int64_t> {
    if (!json.is_string()) return plain.read(json);
    const std::map<std::string, double> units{{"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
                                              {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}};
    const auto text = json.get<std::string>();
    double count = 0;
    const char* rest = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
    const auto unit = units.find(*rest == ' ' ? rest + 1 : rest);
    return unit == units.end() ? std::nullopt : plain.read(std::ceil(count * unit->second));
  };
  const Json sized{{"type", "string"}, {"pattern", "^[0-9.]+ ?([kMG]B|[KMG]iB)$"}};
  return {{{"anyOf", {plain.schema, sized}}},
          {"a number of bytes", R"(a size such as "256MiB")"},
          read};
}

}  // namespace

Table settings(Config& c) {
  return {
      setting("data.train", c.data.train, source("data.train", 0), "The rows to fit."),
      setting("data.validation", c.data.validation, source("data.validation", 1),
              "Held-out rows, scored after training."),
      setting("data.test", c.data.test, source("data.test", 2),
              "Held-out rows, scored after training."),
      setting("data.format", c.data.format, or_auto(choice<Format>()),
              "auto looks at the file's first bytes, not at its name."),
      setting(
          "data.index_base", c.data.index_base, or_auto(whole(0, 1)),
          "The LIBSVM index of the first feature. auto is 0 if the training file uses index 0."),
      setting("data.features", c.data.features, or_auto(whole<int64_t>(0, kMaxFeatures)),
              "The model's width, if it is to be wider than the training file."),
      setting(
          "data.layout", c.data.layout, or_auto(choice<Layout>()),
          "auto keeps an array's layout, and stores text densely if at least half is non-zero."),
      setting("model.loss", c.model.loss, or_auto(choice<Loss>()),
              "auto is logistic for two labels, and squared for fractional ones."),
      setting("model.l2", c.model.l2, or_auto(positive(Zero::allowed)),
              "The penalty is l2/2 times the squared weights. auto is 1/rows."),
      setting("model.intercept", c.model.intercept, boolean(),
              "Fits a bias, which is never penalised."),
      setting("solver.algorithm", c.solver.algorithm, or_auto(choice<Algorithm>()),
              "auto is saga, after taking any large offset off the labels."),
      setting("solver.batch_size", c.solver.batch_size, or_auto(whole<int64_t>(1)),
              "Rows per step. auto follows the data's smoothness."),
      setting("solver.schedule.type", c.solver.schedule.type, choice<Decay>(),
              "At step t: step, step/(t + offset), or step/sqrt(t + offset)."),
      setting("solver.schedule.step", c.solver.schedule.step, or_auto(positive(Zero::refused)),
              "A number needs a named algorithm. auto follows the data's smoothness at the batch "
              "size, and is halved if it proves too large."),
      setting("solver.schedule.offset", c.solver.schedule.offset, or_null(positive(Zero::refused)),
              "For the decaying schedules. 1 if not given."),
      setting("solver.sampling", c.solver.sampling, choice<Sampling>(),
              "New batches each epoch; fixed runs of rows in a new order; batches drawn "
              "independently; or file order."),
      setting("stop.tolerance", c.stop.tolerance, positive(Zero::allowed),
              "Stops once (F - F*)/F* is proven to be at most this. 0 runs out the budget."),
      setting("stop.epochs", c.stop.epochs, whole<int64_t>(0, kMaxRows), "The most epochs to run."),
      setting("stop.seconds", c.stop.seconds, or_null(positive(Zero::refused)),
              "The most seconds to train for."),
      setting("stop.check_every", c.stop.check_every, or_auto(whole<int64_t>(1, kMaxRows)),
              "Epochs between checks of the objective. auto starts at 1 and grows with the run."),
      setting("cuda.plan", c.cuda.plan, or_auto(choice<Plan>()),
              "Forces a step onto one block, onto a grid of them, or into separate launches."),
      setting("cuda.memory", c.cuda.memory, or_auto(byte_count()),
              "The most GPU memory for the rows. More data than that is streamed from the host."),
      setting("device", c.device, device(), "auto takes the first usable GPU, or else the CPU."),
      setting("precision", c.precision, choice<Precision>(), "Of the stored data and the steps."),
      setting("threads", c.threads, or_auto(whole(1, 1024)),
              "CPU threads. auto is the cores available."),
      setting("seed", c.seed, whole<std::uint64_t>(0), "Fixes the order of the rows."),
  };
}

}  // namespace schuss::config
