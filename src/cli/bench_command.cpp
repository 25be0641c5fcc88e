#include <fmt/core.h>

#include <iostream>

#include "src/base/names.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/console.hpp"
#include "src/cli/results.hpp"

namespace schuss::cli {
namespace {

// Larger than any cache, with a batch that the memory bounds.
Config config_or_example(const ConfigArguments& arguments) {
  Config config = arguments.resolve();
  if (arguments.file || config.data.train) return config;
  config.data.train = Synthetic{.rows = 1 << 18, .features = 512};
  if (!config.solver.batch_size) config.solver.batch_size = 1 << 16;
  return config;
}

Json as_json(const Throughput& t) {
  return {{"rows_per_second", t.rows_per_second},
          {"gb_per_second", t.bytes_per_second / 1e9},
          {"us_per_step", t.step_seconds * 1e6},
          {"bandwidth_share", t.bytes_per_second / t.bandwidth},
          {"bandwidth_gb_per_second", t.bandwidth / 1e9},
          {"epoch_seconds", t.epoch_seconds},
          {"epochs", t.epochs},
          {"device", t.choices.device},
          {"choices", describe(t.choices)}};
}

std::string as_text(const Throughput& t) {
  const Choices& c = t.choices;
  return fmt::format(
      "data       {} × {}, {}, {}\n"
      "method     {}, {} loss, batch {}\n"
      "device     {} ({})\n"
      "rows/s     {:.4g}\n"
      "GB/s       {:.2f}\n"
      "µs/step    {:.3f}\n"
      "bandwidth  {:.0f}% of the {:.1f} GB/s measured\n",
      c.shape.rows, c.shape.features, name_of(c.shape.layout), name_of(c.shape.precision),
      name_of(c.algorithm), name_of(c.loss), c.batch_size, c.device, c.plan, t.rows_per_second,
      t.bytes_per_second / 1e9, t.step_seconds * 1e6, 100 * t.bytes_per_second / t.bandwidth,
      t.bandwidth / 1e9);
}

}  // namespace

int bench_command(const ConfigArguments& arguments, bool json) {
  const Config config = config_or_example(arguments);
  const Dataset data = read_training_data(config);
  const Throughput throughput = benchmark(config, data, console_hooks(config.stop));
  std::cout << (json ? pretty(as_json(throughput)) : as_text(throughput));
  return interrupted() ? kInterrupted : kDone;
}

}  // namespace schuss::cli
