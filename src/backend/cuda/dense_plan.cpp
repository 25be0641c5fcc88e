#include "src/backend/cuda/dense_plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "src/backend/cuda/planning.hpp"

namespace schuss::gpu {
namespace {

// The instantiations of dense_steps: vectors per thread, and rows per team.
constexpr std::array<std::array<uint32_t, 2>, 3> kForms{{{1, 1}, {1, 8}, {2, 4}}};

uint32_t team_for(uint32_t lanes) {
  return lanes <= 8 ? 8 : lanes <= 16 ? 16 : round_up(lanes, kWarp);
}

// Adds the shape with as many stages as fit. Across a grid barrier fewer may do better.
void add_stages(const DenseWork& work, DenseShape shape, std::vector<DenseShape>& shapes) {
  bool deepest = true;
  for (const uint32_t stages : {8, 4, 3, 2, 1}) {
    shape.stages = stages;
    const bool fits = DenseShared(shape, work.real_bytes).end <= work.limits.shared_bytes;
    if (!fits || (stages > 1 && !work.limits.async_copies)) continue;
    if (deepest || (stages <= 2 && shape.blocks() > 1)) shapes.push_back(shape);
    deepest = false;
  }
}

// Adds the ways to share a batch's rows, given how its columns are shared.
void add_row_splits(const DenseWork& work, DenseShape shape, std::vector<DenseShape>& shapes) {
  const uint32_t per_warp = ceil_div(kWarp, shape.team);
  const auto needed = uint32_t(ceil_div<int64_t>(work.batch, shape.rows));
  const uint32_t room = shape.vectors == 1 ? kDenseThreads / shape.team : 1;
  for (const uint32_t teams : ladder(per_warp, smaller(room, round_up(needed, per_warp)))) {
    shape.teams = teams;
    const auto useful = uint32_t(ceil_div<int64_t>(work.batch, teams));
    const uint32_t most = smaller(work.limits.multiprocessors / shape.slices, useful);
    for (const uint32_t groups : ladder(1, most)) {
      shape.groups = groups;
      add_stages(work, shape, shapes);
    }
  }
}

DenseShape long_rows_shape(uint32_t blocks) {
  return {.vectors = 0, .rows = kLongRowsTile, .team = kDenseThreads, .slices = blocks};
}

}  // namespace

std::vector<DenseShape> shapes_for(const DenseWork& work) {
  std::vector<DenseShape> shapes;
  const uint32_t width = larger(work.vectors, 1U);
  for (const auto [vectors, rows] : kForms) {
    uint32_t last_slices = 0;
    for (uint32_t lanes = kDenseThreads; lanes >= (vectors == 1 ? 8 : kWarp);
         lanes = lanes > 256 ? lanes - 64 : lanes / 2) {
      const uint32_t slices = ceil_div(width, lanes * vectors);
      if (slices == last_slices || slices > work.limits.multiprocessors) continue;
      last_slices = slices;
      const uint32_t team = team_for(ceil_div(width, slices * vectors));
      add_row_splits(work, {.vectors = vectors, .rows = rows, .team = team, .slices = slices},
                     shapes);
    }
  }
  const auto one_block = [](const DenseShape& shape) { return shape.blocks() == 1; };
  if (shapes.empty()) shapes.push_back(long_rows_shape(work.limits.multiprocessors));
  if (std::none_of(shapes.begin(), shapes.end(), one_block)) shapes.push_back(long_rows_shape(1));
  return shapes;
}

// Work on tiles mostly overlaps their loads; exchanges between threads add to the slower of the
// two. The constants are estimates for an H100. bench/tune.cpp measures what they stand for.
double predicted_microseconds(const DenseWork& work, const DenseShape& shape) {
  const double tiles = std::ceil(double(work.batch) / shape.span());
  const double bytes = double(work.batch) * (16.0 * work.vectors + 96);
  // Bytes per microsecond: of the memory, of the blocks' paths to it, and of the loads in flight.
  const double in_flight = 16.0 * work.vectors * shape.span() * shape.stages;
  const double rate =
      std::min({22e3 * work.limits.multiprocessors, 50e3 * shape.blocks(), 1e3 + in_flight});
  const double warps = double(shape.threads()) / kWarp;
  double tile = 0.25 + 0.004 * shape.rows * shape.vectors * warps;
  if (shape.slices > 1) tile += 1.6 + 0.004 * shape.slices * shape.teams;
  if (shape.vectors == 0) tile += 4;
  const double exchange = shape.groups > 1 ? 3.2 + 1e-5 * shape.groups * work.vectors : 0;
  const auto [shorter, longer] = std::minmax({tiles * tile, bytes / rate});
  return longer + 0.2 * shorter + exchange + (shape.teams > 1 ? 0.1 : 0);
}

}  // namespace schuss::gpu
