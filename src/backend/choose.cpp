#include "src/backend/backend.hpp"
#include "src/base/fail.hpp"

namespace schuss {
namespace {

Gpu required_gpu(const GpuSurvey& survey, int index) {
  constexpr auto kRemedy = "set device to \"cpu\" or \"auto\" to train without it";
  if (survey.gpus.empty()) refuse("device is cuda, but {}; {}", survey.obstacle, kRemedy);
  if (index >= std::ssize(survey.gpus)) {
    refuse("device is cuda:{}, but the last GPU is cuda:{}", index, survey.gpus.size() - 1);
  }
  const Gpu& gpu = survey.gpus[index];
  if (!gpu.obstacle.empty()) refuse("device is cuda:{}, but {}; {}", index, gpu.obstacle, kRemedy);
  return gpu;
}

}  // namespace

std::optional<Gpu> choose_gpu(const Config& config, const Notify& notify) {
  if (config.device.kind == Device::Kind::cpu) return std::nullopt;
  const GpuSurvey survey = survey_gpus();
  if (config.device.kind == Device::Kind::cuda) return required_gpu(survey, config.device.index);

  const auto say = [&](const std::string& text) {
    if (notify) notify(text);
  };
  for (const Gpu& gpu : survey.gpus) {
    if (gpu.obstacle.empty()) return gpu;
    say(fmt::format("passing over cuda:{}: {}", gpu.index, gpu.obstacle));
  }
  if (survey.gpus.empty() && survey.driver) say("using the CPU: " + survey.obstacle);
  if (config.cuda.plan || config.cuda.memory) say("the cuda settings do not apply to the CPU");
  return std::nullopt;
}

}  // namespace schuss
