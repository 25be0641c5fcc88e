// The coarse interface to a device. Each call does a lot, so none happens per step.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/math/row_map.hpp"
#include "kernels/math/sampler.hpp"
#include "kernels/math/step.hpp"
#include "schuss/config.hpp"
#include "schuss/dataset.hpp"
#include "schuss/model.hpp"

namespace schuss {

// The training data, which must outlive the backend.
struct Problem {
  Shape shape;
  std::optional<Synthetic> synthetic;  // if set, it stands in for the rest
  Matrix matrix;
  std::span<const double> labels;
  std::optional<double> positive;  // the label that becomes +1, when the other becomes -1
  double centre = 0;               // otherwise, taken off each label

  double target(int64_t row) const {
    if (!positive) return labels[row] - centre;
    return labels[row] == *positive ? 1 : -1;
  }
};

// Consecutive steps within one epoch.
struct Steps {
  Method method;
  Sampler sampler;
  int64_t begin = 0;  // positions in the epoch; `begin` starts a batch
  int64_t end = 0;
  int64_t time = 0;  // the schedule's t for the first step
};

// Polled between launches. True ends the steps early.
using ShouldStop = std::function<bool()>;

// One number per feature, then one for the intercept.
using Vector = std::vector<double>;

// Holds the data, the weights, SAGA's table with its mean, and one score per row. All but the
// data start at 0.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string device() const = 0;
  virtual std::string plan(int64_t batch) const = 0;

  // Returns the position reached, which ends a batch. The device may still be at work.
  virtual int64_t run(const Steps& steps, const ShouldStop& should_stop) = 0;
  virtual void finish() = 0;

  virtual Vector weights() = 0;
  virtual void restart(const Vector& weights) = 0;  // and clears the table and its mean
  virtual void set_mean(const Vector& mean) = 0;

  // Passes over the data, in double. x includes the intercept's 1, except in the norm.
  virtual void score(const Vector& weights, const Sample& rows) = 0;  // score = x · weights
  virtual void score_by_norm() = 0;                                   // score = ‖x‖²
  virtual RowSums sum(const RowMap& map, const Sample& rows) = 0;
  virtual Vector combine(const RowMap& map, const Sample& rows) = 0;  // Σ coefficient · x
  // Bounds the norm of the last `combine`'s error, beyond that of floating-point sums.
  virtual double combine_error() const { return 0; }

  // Measures the memory's speed, in bytes per second.
  virtual double bandwidth() = 0;
};

std::unique_ptr<Backend> make_cpu_backend(const Problem& problem, int threads);

struct Gpu {
  int index = 0;
  std::string name;
  int capability = 0;  // 90 for sm_90
  int multiprocessors = 0;
  int64_t memory = 0;
  std::string obstacle;  // why it cannot be used; empty if it can
};

struct GpuSurvey {
  std::vector<Gpu> gpus;
  std::string obstacle;  // why there are none
  bool driver = false;   // whether an NVIDIA driver is installed at all
  std::string versions;  // of the runtime and the driver
};

// A build without the CUDA toolkit links stand-ins for these two, which say what is missing.
GpuSurvey survey_gpus();
std::unique_ptr<Backend> make_cuda_backend(const Problem& problem, int gpu,
                                           const Config::Cuda& settings, int threads);

// The GPU that the config gets, or none for the CPU. Asking for an absent GPU is an error.
std::optional<Gpu> choose_gpu(const Config& config, const Notify& notify);

}  // namespace schuss
