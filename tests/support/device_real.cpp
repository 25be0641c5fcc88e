#include <gtest/gtest.h>

#include "src/backend/backend.hpp"
#include "tests/support/device.hpp"

namespace schuss::test {
namespace {

// The exit code that CTest takes for a skip. Running without a GPU must never count as passing.
constexpr int kSkipped = 77;

struct RequireGpu : testing::Environment {
  void SetUp() override {
    const GpuSurvey survey = survey_gpus();
    if (!survey.gpus.empty()) return;
    std::cout << "skipped: " << survey.obstacle << std::endl;
    std::exit(kSkipped);
  }
};

const auto* const registered = testing::AddGlobalTestEnvironment(new RequireGpu);

}  // namespace

bool on_emulator() { return false; }
void vary_device(std::uint64_t /*variant*/) {}

}  // namespace schuss::test
