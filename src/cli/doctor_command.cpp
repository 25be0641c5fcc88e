#include <archive.h>
#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "kernels/cpu/loops.hpp"
#include "src/backend/self_check.hpp"
#include "src/base/parallel.hpp"
#include "src/cli/commands.hpp"

namespace schuss::cli {
namespace {

void line(std::string_view name, const std::string& text) {
  std::cout << fmt::format("{:<11}{}", name, text) << std::endl;
}

bool check_gpu(const Gpu& gpu) {
  line(fmt::format("cuda:{}", gpu.index),
       gpu.obstacle.empty()
           ? fmt::format("{}, sm_{}, {} multiprocessors, {:.1f} GiB", gpu.name, gpu.capability,
                         gpu.multiprocessors, double(gpu.memory) / (1 << 30))
           : "unusable: " + gpu.obstacle);
  if (!gpu.obstacle.empty()) return true;
  bool healthy = true;
  check_kernels(gpu, [&](const KernelCheck& check) {
    line(check.passed ? "  ok" : "  FAILED", fmt::format("{}: {}", check.name, check.detail));
    healthy = healthy && check.passed;
  });
  return healthy;
}

}  // namespace

int doctor_command() {
  line("schuss", SCHUSS_VERSION);
  line("cpu", fmt::format("{}, {} threads", cpu::instruction_set(), thread_count(0)));
  line("libraries", fmt::format("{}; nlohmann/json {}.{}.{}", archive_version_details(),
                                NLOHMANN_JSON_VERSION_MAJOR, NLOHMANN_JSON_VERSION_MINOR,
                                NLOHMANN_JSON_VERSION_PATCH));
  const GpuSurvey survey = survey_gpus();
  line("cuda", survey.versions);
  if (survey.gpus.empty()) line("gpu", "none: " + survey.obstacle);
  bool healthy = true;
  for (const Gpu& gpu : survey.gpus) healthy = check_gpu(gpu) && healthy;
  return healthy ? kDone : kFailed;
}

}  // namespace schuss::cli
