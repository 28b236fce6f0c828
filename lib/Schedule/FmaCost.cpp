//===- FmaCost.cpp - The time of f32 tiles on NVIDIA's scalar units -------===//
//
// Every instruction takes the turn of a multiply-add, so these kernels go by
// their count, and by how many waves a scheduler has to choose from.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

/// Without the matrix cores, a card runs faster than the chip's table says.
static constexpr double kFmaClockShare = 0.89;
/// What each operand that is read along gemmK adds in conflicts of registers.
static constexpr double kFmaBankShare = 0.041;
static constexpr double kFmaStepInstructions = 37;
static constexpr double kFmaReadInstructions = 1.3;
static constexpr double kFmaLoadInstructions = 5.6;
static constexpr double kFmaCheckInstructions = 3.6;
static constexpr double kFmaWriteInstructions = 1.5;
static constexpr double kFmaStoreInstructions = 17;
static constexpr double kFmaSetupSteps = 1.1;
/// Of the time that the L2 cache would take by the model of the matrix cores.
static constexpr double kFmaCacheShare = 0.9;
/// What a scheduler with one wave loses.
static constexpr double kFmaStallShare = 0.29;
static constexpr double kFmaLatencyClocks = 860;
static constexpr double kFmaEndClocks = 440;
/// ptxas takes more than the estimate, to read further ahead.
static constexpr double kFmaRegisterShare = 1.3;

double nnmlir::fmaClocks(const Work &work, const Schedule &schedule,
                         const KernelPlan &kernel, const WavePlan &plan,
                         const Chip &chip, double units) {
  bool async = schedule.copy == CopyMethod::Async;
  double instructions = kFmaStepInstructions +
                        kFmaReadInstructions * real(plan.sharedReads),
         multiplying = 1;
  for (auto [view, copy] : {std::pair(&kernel.a, &plan.a.copy),
                            std::pair(&kernel.b, &plan.b.copy)}) {
    instructions +=
        real(copy->loadCount()) * (kFmaLoadInstructions +
                                   kFmaCheckInstructions * countChecks(*view)) +
        (async ? 0 : kFmaWriteInstructions * real(copy->writeCount()));
    multiplying += copy->byColumns ? 0 : kFmaBankShare;
  }
  double waves = real(schedule.wavesM * schedule.wavesN),
         perInstruction = kFmaClockShare * waves * issueClocks(chip),
         issue = kFmaClockShare * multiplying * work.multiplyClocks +
                 perInstruction * instructions,
         cache = kFmaCacheShare * waveCacheClocks(schedule, kernel, plan, chip),
         ends =
             perInstruction * (kFmaSetupSteps * instructions +
                               kFmaStoreInstructions *
                                   real(plan.sumRegisters / plan.storeVector));
  auto together = [&](double tiles) {
    double wavesEach = tiles * waves / 4,
           stalls = (1 + kFmaStallShare / wavesEach) / std::min(wavesEach, 1.0);
    return work.steps *
               contend({tiles * issue * stalls, tiles * cache,
                        kFmaLatencyClocks / real(schedule.stages - 1)}) +
           tiles * ends + kFmaEndClocks;
  };
  double registers = std::min(kFmaRegisterShare * real(plan.registers), 256.0),
         resident = std::floor(
             std::min(real(chip.sharedBytesPerUnit / plan.sharedBytes),
                      real(chip.registersPerUnit / plan.threads) / registers)),
         tiles = std::ceil(work.tiles / units),
         rest = std::fmod(tiles, resident);
  return std::floor(tiles / resident) * together(resident) +
         (rest > 0 ? together(rest) : 0);
}
