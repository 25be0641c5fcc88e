// The GPU that a test program is linked with: the emulator, or a real one.
#pragma once

#include <cstdint>

namespace schuss::test {

bool on_emulator();

// Gives the emulator a small card, a thread order and a way to drain streams that all depend on
// `variant`. A real GPU stays as it is.
void vary_device(std::uint64_t variant);

}  // namespace schuss::test
