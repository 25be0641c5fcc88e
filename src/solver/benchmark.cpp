#include <algorithm>
#include <utility>

#include "schuss/train.hpp"
#include "src/base/fail.hpp"
#include "src/base/stopwatch.hpp"
#include "src/solver/setup.hpp"

namespace schuss {
namespace {

// The seconds of one epoch. One that would outlast `limit` is timed in part, and scaled.
double time_epoch(const Setup& setup, int64_t index, double limit) {
  const Steps steps = setup.epoch(index);
  const Stopwatch clock;
  bool started = false;
  const int64_t reached = setup.backend->run(
      steps, [&] { return std::exchange(started, true) && clock.seconds() > limit; });
  setup.backend->finish();
  return clock.seconds() * double(steps.end) / double(reached);
}

}  // namespace

Throughput benchmark(const Config& config, const Dataset& data, const Hooks& hooks) {
  const Config::Stop usual;
  const bool unused = config.data.validation || config.data.test || config.stop.check_every ||
                      config.stop.tolerance != usual.tolerance ||
                      config.stop.epochs != usual.epochs;
  if (unused && hooks.notice)
    hooks.notice("a benchmark uses no held-out data, and of `stop` only its seconds");
  const Setup setup(config, data, hooks.notice);
  const double budget = config.stop.seconds.value_or(1);
  time_epoch(setup, 0, budget / 10);  // loads code, and warms caches and clocks

  std::vector<double> times;
  const Stopwatch clock;
  do {
    times.push_back(time_epoch(setup, std::ssize(times) + 1, budget / 3));
  } while (clock.seconds() < budget && !(hooks.interrupted && hooks.interrupted()));
  const Vector weights = setup.backend->weights();
  if (!std::all_of(weights.begin(), weights.end(), [](double w) { return std::isfinite(w); })) {
    fail("the steps diverged, so their time means nothing; lower solver.schedule.step");
  }

  std::sort(times.begin(), times.end());
  const double seconds = times[times.size() / 2];
  const Shape& shape = setup.choices.shape;
  return {setup.choices,
          std::ssize(times),
          seconds,
          double(shape.rows) / seconds,
          double(shape.bytes()) / seconds,
          seconds / double(ceil_div(shape.rows, setup.method.batch)),
          setup.backend->bandwidth()};
}

}  // namespace schuss
