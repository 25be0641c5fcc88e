// GPU threads as fibres.
#pragma once

#include <cstddef>
#include <cstdint>

#include "src/backend/cuda/runtime.hpp"

namespace schuss::emulator {

struct Index {
  unsigned x = 0;
};

// Describes the thread that is running.
struct Current {
  Index thread, block, threads, blocks;
  std::byte* shared = nullptr;
  std::uint32_t shared_bytes = 0;
};
extern Current current;

using Entry = void (*)(const void* job);
void run_grid(Entry entry, const void* job, const gpu::Launch& shape);

// Threads must meet at the same source line.
enum class Scope { warp, block, grid };
void barrier(Scope scope, int line);
std::uint64_t shuffle(std::uint64_t bits, unsigned source_lane, int line);

// Asynchronous copies read as early, and write as late, as the hardware may.
struct Copy {
  void* to;
  std::uint32_t bytes;
  std::uint64_t value[2];
};
void start_copy(Copy copy);
void commit_copies();
bool next_due_copy(int pending_groups, Copy& copy);

}  // namespace schuss::emulator
