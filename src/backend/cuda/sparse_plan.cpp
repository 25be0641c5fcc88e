#include "src/backend/cuda/sparse_plan.hpp"

#include "kernels/cuda/sparse.hpp"
#include "src/backend/cuda/resources.hpp"

namespace schuss::gpu {

std::vector<SparseShape> sparse_shapes(const SparseWork& work) {
  std::vector<SparseShape> shapes;
  const uint32_t usual = power_of_two(work.row_entries / 2, 2, kWarp);
  for (uint32_t lanes = usual / 2; lanes <= smaller(2 * usual, kWarp); lanes *= 2)
    for (uint32_t blocks : {1U, 4U, 16U, 64U, work.limits.multiprocessors})
      for (int flags = 0; flags < 4; ++flags) {
        if (blocks > work.limits.multiprocessors || blocks > work.batch) continue;
        const auto need = uint32_t(smaller<int64_t>(
            round_up<int64_t>(ceil_div<int64_t>(work.batch * lanes, blocks), kWarp),
            kSparseThreads));
        if ((flags & 1) && work.features > 20000.0 * blocks) continue;
        if ((flags & 2) && work.batch < 64) continue;
        shapes.push_back({lanes, need, blocks, (flags & 1) != 0, (flags & 2) != 0});
        if (flags && need < 512)
          shapes.push_back({lanes, 512, blocks, (flags & 1) != 0, (flags & 2) != 0});
      }
  return shapes;
}

SparseShape choose_shape(const SparseWork& work, std::optional<Plan> plan) {
  SparseShape shape;
  shape.lanes = power_of_two(work.row_entries / 2, 2, kWarp);
  const int64_t threads = work.batch * shape.lanes;
  const bool one_block = plan == Plan::block || (plan != Plan::grid && threads <= 1024);
  shape.blocks =
      one_block ? 1
                : uint32_t(smaller<int64_t>(larger<int64_t>(ceil_div<int64_t>(threads, 128), 2),
                                            work.limits.multiprocessors));
  const auto per_block = ceil_div<int64_t>(threads, shape.blocks);
  shape.threads = uint32_t(smaller<int64_t>(round_up<int64_t>(per_block, kWarp), kSparseThreads));
  const double entries = double(work.batch) * work.row_entries;
  shape.sweep = double(work.features) <= larger(4 * entries, 2.0 * shape.blocks * shape.threads);
  shape.hot = work.batch >= 1024;
  return shape;
}

double predicted_microseconds(const SparseWork& work, const SparseShape& shape) {
  const double entries = double(work.batch) * (work.row_entries + 4);
  return (shape.blocks == 1 ? 2 : 5) + entries / (250.0 * shape.blocks);
}

}  // namespace schuss::gpu
