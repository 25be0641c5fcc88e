#include "tests/emulator/emulator.hpp"
#include "tests/support/device.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __tsan_default_options() { return "halt_on_error=1"; }

namespace schuss::test {

bool on_emulator() { return true; }

void vary_device(std::uint64_t variant) {
  using namespace emulator;
  settings() = {variant % 4 == 3 ? kTuring : kTiny, Order(variant % 3), Drain(variant / 3 % 2),
                variant};
}

}  // namespace schuss::test
