#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schuss/dataset.hpp"
#include "schuss/kinds.hpp"

namespace schuss {

struct Device {
  enum class Kind { automatic, cpu, cuda };
  Kind kind = Kind::automatic;
  int index = 0;
};

// The settings of a run, laid out as the JSON is. An unset value is `auto`, or absent.
// docs/config.md explains each key.
struct Config {
  struct Data {
    std::optional<Source> train, validation, test;
    std::optional<Format> format;
    std::optional<int> index_base;
    std::optional<std::int64_t> features;
    std::optional<Layout> layout;
  } data;

  struct Model {
    std::optional<Loss> loss;
    std::optional<double> l2;
    bool intercept = true;
  } model;

  struct Solver {
    std::optional<Algorithm> algorithm;
    std::optional<std::int64_t> batch_size;
    struct Schedule {
      Decay type = Decay::constant;
      std::optional<double> step;
      std::optional<double> offset;
    } schedule;
    Sampling sampling = Sampling::shuffle;
  } solver;

  struct Stop {
    double tolerance = 1e-6;
    std::int64_t epochs = 1000;
    std::optional<double> seconds;
    std::optional<std::int64_t> check_every;
  } stop;

  struct Cuda {
    std::optional<Plan> plan;
    std::optional<std::int64_t> memory;
  } cuda;

  Device device;
  Precision precision = Precision::float32;
  std::optional<int> threads;
  std::uint64_t seed = 0;
};

// Each of these throws InputError, naming the key and what would work.

// Paths in the text are relative to `directory`. An override is KEY=VALUE, where the value is
// JSON or else a string, and its paths are relative to the working directory.
Config parse_config(std::string_view json, const std::vector<std::string>& overrides = {},
                    const std::filesystem::path& directory = {});
Config read_config(const std::filesystem::path& file,
                   const std::vector<std::string>& overrides = {});

// Refuses values out of range and settings that contradict each other.
void validate(const Config& config);

// JSON that parses back to the same config from any directory.
std::string to_json(const Config& config);

std::string config_schema();

}  // namespace schuss
