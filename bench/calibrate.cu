// Measures what bounds any kernel on this GPU, and prints one JSON object.
//
// Usage: schuss-calibrate [--small]
#include <cstdio>
#include <string_view>

#include "kernels/cuda/common.cuh"
#include "kernels/math/random.hpp"
#include "src/backend/cuda/resources.hpp"
#include "src/base/stopwatch.hpp"

namespace schuss::gpu {
namespace {

struct Job {
  int64_t* cells;
  uint32_t mask;  // one less than a power of two
  uint32_t repeats;
};

__global__ void barriers(Job job) {
  for (uint32_t k = 0; k < job.repeats; ++k) launch_barrier();
}

__global__ void atomics(Job job) {
  for (uint32_t k = 0; k < job.repeats; ++k) {
    simt::atomic_add(job.cells + (random_bits(grid_thread(), k) & job.mask), int64_t{1});
  }
}

// The best of a few tries.
template <class Work>
double seconds(const Stream& stream, const Work& work) {
  double best = 1e9;
  for (int attempt = 0; attempt < 4; ++attempt) {
    stream.wait();
    const Stopwatch clock;
    work();
    stream.wait();
    best = smaller(best, clock.seconds());
  }
  return best;
}

void calibrate(bool small) {
  const Context context(0);
  const Stream& stream = context.stream;
  const uint32_t repeats = small ? 2 : 2000;
  const uint32_t multiprocessors = context.limits.multiprocessors;
  const int64_t bytes = small ? 1 << 20 : int64_t{1} << 31;
  const auto from = stream.zeros<int64_t>(bytes / 8);
  const auto to = stream.zeros<int64_t>(bytes / 8);
  const PinnedBytes pinned(static_cast<std::byte*>(runtime::allocate_pinned(bytes / 8)));

  const auto copy_rate = [&](const void* source, int64_t count) {
    return 1e-9 * double(count) /
           seconds(stream, [&] { runtime::copy(to.data(), source, count, stream.get()); });
  };
  const auto barrier_time = [&](uint32_t blocks) {
    return 1e6 / repeats * seconds(stream, [&] {
             stream.launch(simt::kernel<Job, barriers>(), {blocks, 256, 0, true},
                           {nullptr, 0, repeats});
           });
  };
  const auto atomic_rate = [&](uint32_t cells, uint32_t each) {
    const Launch shape = context.spread(kMaxRows);
    return 1e-9 * shape.blocks * shape.threads * each / seconds(stream, [&] {
             stream.launch(simt::kernel<Job, atomics>(), shape, {to.data(), cells - 1, each});
           });
  };
  const double launch_time = 1e6 / repeats * seconds(stream, [&] {
                               for (uint32_t k = 0; k < repeats; ++k)
                                 stream.launch(simt::kernel<Job, barriers>(), {1, 32}, {});
                             });

  std::printf("{\"copy_gb_per_second\": %.1f,\n", 2 * copy_rate(from.data(), bytes));
  std::printf(" \"pinned_copy_gb_per_second\": %.1f,\n", copy_rate(pinned.get(), bytes / 8));
  std::printf(" \"launch_us\": %.3f,\n", launch_time);
  std::printf(" \"block_barrier_us\": %.3f,\n", barrier_time(1));
  std::printf(" \"two_block_barrier_us\": %.3f,\n", barrier_time(2));
  std::printf(" \"grid_barrier_us\": %.3f,\n", barrier_time(multiprocessors));
  std::printf(" \"scattered_atomics_per_ns\": %.2f,\n", atomic_rate(1 << 17, repeats / 2));
  std::printf(" \"one_address_atomics_per_ns\": %.2f}\n", atomic_rate(1, 1 + repeats / 200));
}

}  // namespace
}  // namespace schuss::gpu

int main(int argc, char** argv) try {
  schuss::gpu::calibrate(argc > 1 && std::string_view(argv[1]) == "--small");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
