#pragma once

#include <cstddef>

namespace schuss::emulator {

// Device memory starts as 0xFF, and faults on host access except while an Unlocked lives.
void* map_device_memory(std::size_t bytes);
void unmap_device_memory(void* memory);

// Faults if the range starts in an allocation and runs past its end.
void check_range(const void* start, std::size_t bytes);

struct Unlocked {
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();
};

}  // namespace schuss::emulator
