#include "src/backend/cuda/runtime.hpp"

#include <cuda_runtime_api.h>

#include <array>

#include "src/backend/backend.hpp"
#include "src/base/fail.hpp"

namespace schuss {
namespace gpu::runtime {
namespace {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or Thrust would report it again
  fail("the GPU failed while {}: {}", doing, cudaGetErrorString(status));
}

int attribute(cudaDeviceAttr which, int gpu) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, gpu), "reading its limits");
  return value;
}

}  // namespace

Limits select(int gpu) {
  check(cudaSetDevice(gpu), "starting");
  return {std::uint32_t(attribute(cudaDevAttrMultiProcessorCount, gpu)),
          std::uint32_t(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu)),
          attribute(cudaDevAttrComputeCapabilityMajor, gpu) >= 8};
}

std::int64_t free_memory() {
  std::size_t available = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&available, &total), "measuring its memory");
  return std::int64_t(available);
}

void* allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), fmt::format("allocating {} bytes", bytes).c_str());
  return memory;
}

void release(void* memory) noexcept { cudaFree(memory); }

void* allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMallocHost(&memory, bytes), "pinning host memory");
  return memory;
}

void release_pinned(void* memory) noexcept {
  cudaDeviceSynchronize();
  cudaFreeHost(memory);
}

StreamHandle create_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return stream;
}

void destroy(StreamHandle stream) noexcept { cudaStreamDestroy(stream); }
void wait(StreamHandle stream) { check(cudaStreamSynchronize(stream), "running"); }

EventHandle create_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return event;
}

void destroy(EventHandle event) noexcept { cudaEventDestroy(event); }
void record(EventHandle event, StreamHandle stream) {
  check(cudaEventRecord(event, stream), "recording an event");
}
void wait(EventHandle event) { check(cudaEventSynchronize(event), "running"); }
void order_after(EventHandle event, StreamHandle stream) {
  check(cudaStreamWaitEvent(stream, event, 0), "ordering streams");
}

void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copying");
}

void zero(void* memory, std::size_t bytes, StreamHandle stream) {
  check(cudaMemsetAsync(memory, 0, bytes, stream), "clearing memory");
}

void launch(const void* kernel, const Launch& shape, const void* job, std::size_t /*job_bytes*/,
            StreamHandle stream) {
  if (shape.shared_bytes > 48 << 10) {
    // Always the card's maximum, so that threads launching other shapes cannot undo it.
    int gpu = 0;
    check(cudaGetDevice(&gpu), "starting a kernel");
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu)),
          "raising a kernel's shared memory");
  }
  std::array<void*, 1> arguments{const_cast<void*>(job)};
  const auto start = shape.cooperative ? cudaLaunchCooperativeKernel : cudaLaunchKernel;
  check(start(kernel, {shape.blocks, 1, 1}, {shape.threads, 1, 1}, arguments.data(),
              shape.shared_bytes, stream),
        "starting a kernel");
}

}  // namespace gpu::runtime

namespace {

std::string version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Gpu describe(int index) {
  Gpu gpu;
  gpu.index = index;
  cudaDeviceProp card{};
  if (const cudaError_t status = cudaGetDeviceProperties(&card, index); status != cudaSuccess) {
    gpu.obstacle = cudaGetErrorString(status);
    return gpu;
  }
  gpu.name = card.name;
  gpu.capability = 10 * card.major + card.minor;
  gpu.multiprocessors = card.multiProcessorCount;
  gpu.memory = int64_t(card.totalGlobalMem);
  if (gpu.capability < SCHUSS_OLDEST_SM) {
    gpu.obstacle = fmt::format("the {} is sm_{}, and this build needs sm_{} or later", gpu.name,
                               gpu.capability, SCHUSS_OLDEST_SM);
  } else if (card.cooperativeLaunch == 0) {
    gpu.obstacle = fmt::format("the {} does not allow cooperative launches", gpu.name);
  }
  return gpu;
}

}  // namespace

GpuSurvey survey_gpus() {
  // A missing driver and an old one give the same error below; only the version tells them apart.
  int driver = 0;
  cudaDriverGetVersion(&driver);
  GpuSurvey survey;
  survey.driver = driver > 0;
  survey.versions = fmt::format("runtime {}, driver {}", version_text(CUDART_VERSION),
                                survey.driver ? version_text(driver) : "none");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (!survey.driver) {
    survey.obstacle = "no NVIDIA driver is installed";
  } else if (status == cudaErrorInsufficientDriver) {
    survey.obstacle = fmt::format("the NVIDIA driver serves CUDA {}, and this build needs {}",
                                  version_text(driver), version_text(CUDART_VERSION));
  } else if (status != cudaSuccess || count == 0) {
    survey.obstacle = fmt::format("the driver found no GPU ({})", cudaGetErrorString(status));
  } else {
    for (int index = 0; index < count; ++index) survey.gpus.push_back(describe(index));
  }
  return survey;
}

}  // namespace schuss
