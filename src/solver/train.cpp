// The epoch loop: when to check, when to back off, and when to stop.
#include "schuss/train.hpp"

#include <bit>

#include "src/base/stopwatch.hpp"
#include "src/solver/progress.hpp"
#include "src/solver/setup.hpp"

namespace schuss {
namespace {

struct Point {
  Vector weights;
  double objective = 0;
};

class Trainer {
 public:
  Trainer(const Config& config, const Dataset& data, const Hooks& hooks)
      : stop_(config.stop),
        hooks_(hooks),
        setup_(config, data, hooks.notice),
        automatic_step_(!config.solver.schedule.step),
        start_objective_(setup_.passes.objective_at_zero()),
        now_{Vector(setup_.choices.shape.features + 1), start_objective_},
        best_(now_),
        progress_(start_objective_, 1e-3 * smaller(stop_.tolerance, 1e-6)) {}

  Result run() && {
    record();
    std::optional<Status> status = out_of_budget();
    while (!status) {
      run_until(next_check());
      status = check(out_of_budget());
    }
    return finish(*status);
  }

 private:
  // SAGA converges at a constant step, so an automatic one that makes no progress is too large.
  // SGD's objective is noisy by nature, and its schedule is left alone.
  bool descends() const { return automatic_step_ && setup_.method.has_table(); }
  const Point& answer() const { return descends() ? best_ : now_; }

  int64_t next_check() const {
    const int64_t interval = stop_.check_every.value_or(Progress::interval(epoch_));
    return smaller(epoch_ + interval, stop_.epochs);
  }

  std::optional<Status> cut_short() const {
    if (hooks_.interrupted && hooks_.interrupted()) return Status::interrupted;
    if (stop_.seconds && clock_.seconds() >= *stop_.seconds) return Status::budget;
    return std::nullopt;
  }

  std::optional<Status> out_of_budget() const {
    if (cut_) return cut_;
    return epoch_ >= stop_.epochs ? std::optional(Status::budget) : std::nullopt;
  }

  void run_until(int64_t last_epoch) {
    while (epoch_ < last_epoch && !cut_) {
      // The mean's rounding errors are largest early, while it is large itself.
      const bool rebuild =
          epoch_ >= 4 && (std::has_single_bit(uint64_t(epoch_)) || epoch_ % 16 == 0);
      if (rebuild && setup_.method.has_table()) setup_.passes.rebuild_mean();
      const Steps steps = setup_.epoch(epoch_);
      const int64_t reached =
          setup_.backend->run(steps, [&] { return (cut_ = cut_short()).has_value(); });
      setup_.passes.count_rows(reached);
      if (reached == steps.end) ++epoch_;
    }
  }

  // `ending` says why the run must end here, if it must.
  std::optional<Status> check(std::optional<Status> ending) {
    const double before = now_.objective;
    now_.weights = setup_.backend->weights();
    now_.objective = setup_.passes.objective(now_.weights);
    if (blew_up(ending.has_value())) return automatic_step_ ? retreat(ending) : diverge();

    if (now_.objective < best_.objective) best_ = now_;
    // The bound costs a pass, and cannot succeed while the objective still falls fast.
    const bool near = before - now_.objective <= 1e3 * stop_.tolerance * now_.objective;
    if (ending || (stop_.tolerance > 0 && near)) {
      lower_bound_ = larger(lower_bound_, setup_.passes.lower_bound());
    }
    record();
    return verdict(ending);
  }

  std::optional<Status> verdict(std::optional<Status> ending) {
    const std::optional<double> proven = gap(answer());
    if (stop_.tolerance > 0 && proven && *proven <= stop_.tolerance) return Status::converged;
    if (ending) return ending;
    if (!progress_.look(epoch_, now_.objective, best_.objective - lower_bound_))
      return std::nullopt;
    if (stop_.tolerance > 0 && progress_.stalled())
      return blew_up(true) ? Status::diverged : Status::stalled;
    if (descends() && progress_.wants_smaller_step()) halve_step();
    return std::nullopt;
  }

  // Never faster than 1/epoch: steps with a finite sum could freeze the run short of the optimum.
  void halve_step() {
    double& step = setup_.method.schedule.step;
    step = larger(step / 2, smaller(step, setup_.choices.step / double(4 * epoch_ + 1)));
  }

  // A user's decaying schedule may overshoot for a while, so only its end is held to the start.
  bool blew_up(bool at_end) const {
    if (!std::isfinite(now_.objective)) return true;
    if (automatic_step_) return now_.objective > 2 * start_objective_;
    return at_end && now_.objective > 10 * start_objective_;
  }

  std::optional<Status> retreat(std::optional<Status> ending) {
    now_ = best_;
    setup_.backend->restart(now_.weights);
    setup_.method.schedule.step /= 2;
    record();
    return ending;
  }

  Status diverge() {
    record();
    return Status::diverged;
  }

  std::optional<double> gap(const Point& point) const {
    if (point.objective == 0) return 0;  // no loss is negative
    if (lower_bound_ <= 0 || !std::isfinite(point.objective)) return std::nullopt;
    return larger(point.objective - lower_bound_, 0.0) / lower_bound_;
  }

  Check describe(const Point& point) const {
    return {epoch_,           setup_.passes.count(),
            clock_.seconds(), setup_.method.schedule.step,
            point.objective,  gap(point)};
  }

  void record() {
    history_.push_back(describe(now_));
    if (hooks_.progress) hooks_.progress(history_.back());
  }

  Result finish(Status status) {
    const Point& point = answer();
    Result result{status, std::nullopt, describe(point), std::move(history_), setup_.choices};
    if (status == Status::diverged) return result;
    if (point.objective > start_objective_ && hooks_.notice) {
      hooks_.notice("the model fits worse than at the start; try a smaller or a decaying step");
    }
    result.model = std::move(setup_.objective.model);
    result.model->weights.assign(point.weights.begin(), point.weights.end() - 1);
    result.model->bias = point.weights.back() + setup_.objective.problem.centre;
    return result;
  }

  Stopwatch clock_;  // first, so that it times the set-up too
  const Config::Stop& stop_;
  const Hooks& hooks_;
  Setup setup_;
  bool automatic_step_;
  double start_objective_;
  Point now_, best_;
  Progress progress_;
  double lower_bound_ = 0;  // the best on F* so far
  int64_t epoch_ = 0;
  std::optional<Status> cut_;
  std::vector<Check> history_;
};

}  // namespace

Result train(const Config& config, const Dataset& data, const Hooks& hooks) {
  return Trainer(config, data, hooks).run();
}

}  // namespace schuss
