//===- Gpu.cpp - Finds a GPU for a target ---------------------------------===//

#include "nn-mlir/Runtime/Gpu.h"

#include <charconv>

namespace nnmlir {
namespace {

constexpr std::string_view kNvidiaPrefix = "sm_";
constexpr int kAda = 89, kHopper = 90;

/// 90 for "sm_90".
int computeCapability(std::string_view name) {
  int number = 0;
  name.remove_prefix(kNvidiaPrefix.size());
  std::from_chars(name.data(), name.data() + name.size(), number);
  return number;
}

std::string_view withoutFeatures(std::string_view name) {
  return name.substr(0, name.find(':'));
}

} // namespace

bool isNvidiaTarget(std::string_view target) {
  return target.starts_with(kNvidiaPrefix);
}

bool canRun(std::string_view chip, std::string_view target) {
  if (isNvidiaTarget(chip) && isNvidiaTarget(target)) {
    // Hopper code is sm_90a, whose instructions later cards lack.
    int has = computeCapability(chip), needs = computeCapability(target);
    return needs >= kHopper ? has == needs : has >= needs;
  }
  if (withoutFeatures(chip) != withoutFeatures(target))
    return false;
  // A feature that the target leaves out may be on or off.
  std::string_view features = target.substr(withoutFeatures(target).size());
  while (!features.empty()) {
    std::string_view feature = features.substr(0, features.find(':', 1));
    if (chip.find(feature) == std::string_view::npos)
      return false;
    features.remove_prefix(feature.size());
  }
  return true;
}

std::string defaultTargetFor(std::string_view chip) {
  // Ada's is the newest PTX that every later card runs.
  if (isNvidiaTarget(chip) && computeCapability(chip) > kHopper)
    return concat(kNvidiaPrefix, kAda);
  return std::string(withoutFeatures(chip));
}

Result<std::unique_ptr<Device>> openGpu(std::string_view target) {
  const struct {
    const char *name;
    bool nvidia;
    Result<std::unique_ptr<Device>> (*open)(int);
  } drivers[] = {{"HIP", false, openHipDevice}, {"CUDA", true, openCudaDevice}};

  std::string found;
  for (const auto &driver : drivers) {
    if (!target.empty() && isNvidiaTarget(target) != driver.nvidia)
      continue;
    for (int ordinal = 0;; ++ordinal) {
      Result<std::unique_ptr<Device>> device = driver.open(ordinal);
      if (device && (target.empty() || canRun((*device)->info().chip, target)))
        return device;
      // Running past the last card is not worth a mention.
      if (device || ordinal == 0 || device.error().kind == Error::Kind::Failed)
        found += concat(
            found.empty() ? "" : "; ", driver.name, ": ",
            device ? concat("device ", ordinal, " is ", (*device)->info().chip)
                   : device.error().message);
      if (!device)
        break;
    }
  }
  return refused("no GPU", target.empty() ? "" : " that runs ", target,
                 " was found (", found, ")");
}

} // namespace nnmlir
