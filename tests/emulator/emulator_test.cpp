// Planted bugs, each of which the emulator must expose, beside the same code done right.
#include <gtest/gtest.h>

#include <numeric>

#include "kernels/cuda/common.cuh"
#include "schuss/error.hpp"
#include "src/backend/cuda/resources.hpp"

namespace schuss::gpu {
namespace {

using emulator::Order;

struct Job {
  int* values;
  bool bug;
};

class Emulator : public testing::Test {
 protected:
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    emulator::settings() = {emulator::kTiny};
  }

  // Runs a kernel over the values 0, 1, 2 and so on, one per thread.
  template <void (*kKernel)(Job)>
  static std::vector<int> run(bool bug, Launch shape = {1, 64, 256}) {
    const Stream stream;
    std::vector<int> values(std::size_t{shape.blocks} * shape.threads);
    std::iota(values.begin(), values.end(), 0);
    const DeviceArray<int> device(std::ssize(values));
    stream.upload(values, device.data());
    stream.launch(simt::kernel<Job, kKernel>(), shape, {device.data(), bug});
    return stream.download<int>(device.data(), device.size());
  }

  // A race gives a wrong result in some order. ThreadSanitizer reports it in any.
  template <void (*kKernel)(Job)>
  static void expect_race(Launch shape = {1, 64, 256}) {
    const std::vector<int> right = run<kKernel>(false, shape);
#ifdef __SANITIZE_THREAD__
    EXPECT_DEATH(run<kKernel>(true, shape), "data race");
#else
    int wrong = 0;
    for (const Order order : {Order::forward, Order::backward, Order::random}) {
      emulator::settings().order = order;
      EXPECT_EQ(run<kKernel>(false, shape), right);
      wrong += run<kKernel>(true, shape) != right ? 1 : 0;
    }
    EXPECT_GT(wrong, 0);
#endif
  }
};

void reverse_in_block(Job job) {
  const simt::Shared<int> shared(0, 64);
  shared[threadIdx.x] = job.values[threadIdx.x];
  if (!job.bug) __syncthreads();
  job.values[threadIdx.x] = shared[63 - threadIdx.x];
}

TEST_F(Emulator, ExposesAMissingBlockBarrier) {
  EXPECT_EQ(run<reverse_in_block>(false)[0], 63);
  expect_race<reverse_in_block>();
}

void reverse_in_grid(Job job) {
  const int other = job.values[grid_threads() - 1 - grid_thread()];
  if (job.bug) {
    __syncthreads();
  } else {
    simt::grid_barrier();
  }
  job.values[grid_thread()] = other;
}

TEST_F(Emulator, ExposesABlockBarrierWhereTheGridMustMeet) {
  expect_race<reverse_in_grid>({3, 32, 0, true});
}

TEST_F(Emulator, RefusesAGridBarrierInAPlainLaunch) {
  EXPECT_DEATH(run<reverse_in_grid>(false, {3, 32}), "needs a cooperative launch");
}

void leave_early(Job job) {
  if (job.bug && threadIdx.x == 5) return;
  __syncthreads();
}

void shuffle_apart(Job job) {
  int& value = job.values[threadIdx.x];
  if (job.bug && threadIdx.x % 2 == 0) {
    value = __shfl_xor_sync(kAllLanes, value, 2);
  } else {
    value = __shfl_xor_sync(kAllLanes, value, 1);
  }
}

TEST_F(Emulator, AbortsOnDivergence) {
  EXPECT_EQ(run<leave_early>(false)[5], 5);
  EXPECT_DEATH(run<leave_early>(true), "divergent barrier");
  EXPECT_EQ(run<shuffle_apart>(false)[34], 35);
  EXPECT_DEATH(run<shuffle_apart>(true), "divergent barrier");
}

void index_shared(Job job) {
  const simt::Shared<int> shared(0, 64);
  job.values[threadIdx.x] = shared[threadIdx.x + (job.bug ? 1 : 0)];
}

TEST_F(Emulator, BoundsAndPoisonsSharedMemory) {
  EXPECT_EQ(run<index_shared>(false), std::vector<int>(64, -1));
  EXPECT_DEATH(run<index_shared>(true), "beyond its shared array");
  EXPECT_DEATH(run<index_shared>(false, {1, 64, 128}), "beyond the launch's shared memory");
}

void copy_and_read(Job job) {
  const simt::Shared<int> shared(0, 64);
  simt::copy_async(shared[threadIdx.x], job.values + threadIdx.x, true);
  simt::commit_copies();
  if (job.bug) {
    simt::wait_for_copies<1>();
  } else {
    simt::wait_for_copies<0>();
  }
  job.values[threadIdx.x] = shared[threadIdx.x];
  simt::wait_for_copies<0>();
}

TEST_F(Emulator, HidesACopyUntilItIsWaitedFor) {
  EXPECT_EQ(run<copy_and_read>(false)[7], 7);
  EXPECT_EQ(run<copy_and_read>(true)[7], -1);
}

#ifdef __SANITIZE_THREAD__
void overwrite_after_shuffle(Job job) {
  const int sum = lane_sum(job.values[0], kWarp);
  if (!job.bug) __syncwarp();
  if (threadIdx.x == 0) job.values[0] = sum;
}

void scatter(Job job) { job.values[job.bug ? threadIdx.x / 2 : threadIdx.x] = 1; }

TEST_F(Emulator, ReportsRacesThatGiveTheRightResult) {
  expect_race<overwrite_after_shuffle>({1, 32});
  expect_race<scatter>();
}
#endif

#ifdef __SANITIZE_ADDRESS__
void read_next(Job job) { job.values[threadIdx.x] += job.values[job.bug ? 64 : threadIdx.x]; }

TEST_F(Emulator, ReportsAnOverrunOfDeviceMemory) {
  EXPECT_EQ(run<read_next>(false)[3], 6);
  EXPECT_DEATH(run<read_next>(true), "AddressSanitizer");
}
#endif

TEST_F(Emulator, KeepsTheHostOutOfDeviceMemory) {
  const DeviceArray<int> device(4);
  EXPECT_EQ(Stream().download<int>(device.data(), 4), std::vector<int>(4, -1));
  EXPECT_DEATH(*static_cast<volatile int*>(device.data()) = 1, "");
  EXPECT_DEATH(Stream().download<int>(device.data(), 5), "past the end");
}

TEST_F(Emulator, ExposesAMissingWaitBetweenStreams) {
  for (const bool bug : {false, true}) {
    const Stream first, second;
    const auto device = first.zeros<int>(1);
    const Event cleared;
    cleared.record(first);
    if (!bug) cleared.hold_back(second);
    EXPECT_EQ(second.download<int>(device.data(), 1)[0], bug ? -1 : 0);
  }
}

TEST_F(Emulator, ExposesABufferRefilledBeforeItsCopy) {
  for (const bool bug : {false, true}) {
    const Stream stream;
    const DeviceArray<int> device(1);
    int staged = 1;
    runtime::copy(device.data(), &staged, sizeof staged, stream.get());
    if (!bug) stream.wait();
    staged = 2;
    EXPECT_EQ(stream.download<int>(device.data(), 1)[0], bug ? staged : 1);
  }
}

TEST_F(Emulator, EnforcesTheCardsLimits) {
  emulator::settings().card = emulator::kTuring;
  EXPECT_EQ(run<leave_early>(false, {4, 64, 65536, true}).size(), 256);
  EXPECT_THROW(run<leave_early>(false, {5, 64, 65536, true}), RunError);
  EXPECT_THROW(run<leave_early>(false, {1, 64, 65540}), RunError);
  EXPECT_THROW(run<leave_early>(false, {1, 2048}), RunError);
  EXPECT_THROW(DeviceArray<char>(emulator::kTuring.memory + 1), RunError);
}

}  // namespace
}  // namespace schuss::gpu
