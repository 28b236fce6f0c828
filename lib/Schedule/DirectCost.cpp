//===- DirectCost.cpp - The time of a kernel with no tiles ----------------===//

#include "CostModel.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr double kBlockInstructions = 17;
static constexpr double kBlockStepInstructions = 90;
static constexpr double kBlockAccessInstructions = 3.1;
static constexpr double kBlockUnpackInstructions = 0.89;
static constexpr double kBlockProductInstructions = 0.7;
/// A block with this many products takes twice as long for each, since its code
/// outgrows the instruction cache.
static constexpr double kBlockLongProducts = 3900;
/// Fewer resident waves leave a SIMD idle while they wait.
static constexpr double kBlockStallWaves = 3.4;
static constexpr double kBlockLineClocks = 0.44;
static constexpr double kBlockStoreCost = 8.4;
static constexpr double kBlockLatencyClocks = 52;
static constexpr double kBlockAloneClocks = 2.6;
/// Of each halving of the sharers.
static constexpr double kShareInstructions = 6.7;
static constexpr double kShareSumInstructions = 1.4;
static constexpr double kShareClocks = 310;

/// How far apart in a view the neighbouring blocks of an axis are.
static double stepBytes(const View &view, const Schedule &schedule,
                        size_t axis) {
  return std::abs(real(view.typicalStride(axis))) * real(byteWidth(view.type)) *
         real(axis < schedule.block.size() ? schedule.block[axis] : 1);
}

/// The same for neighbouring steps of the reduction.
static double reductionStepBytes(const View &view, const Schedule &schedule) {
  double bytes = 0;
  for (size_t axis : view.axesOf(GemmK))
    if (view.axes[axis].extent.typical > schedule.block[axis])
      bytes = stepBytes(view, schedule, axis);
  return bytes;
}

/// The cache lines that one access of a wave touches in a direct kernel.
static double linesPerAccess(const View &view, const Schedule &schedule,
                             const DirectPlan &plan, int64_t waveSize) {
  double lines = 1, spanBytes = 0,
         perShare = reductionStepBytes(view, schedule);
  auto spread = [&](int64_t count, double bytes) {
    spanBytes += real(count - 1) * bytes;
    if (bytes > 0)
      lines = std::min(lines * real(count), 1 + spanBytes / kLineBytes);
  };
  int64_t sharers = plan.sharersAdjoin
                        ? std::min(schedule.sharers, waveSize)
                        : ceilDiv(waveSize * schedule.sharers, plan.threads),
          lanes = waveSize / sharers;
  if (plan.sharersAdjoin)
    spread(sharers, perShare);
  for (size_t digit : plan.digits) {
    bool part = digit == DirectPlan::kPart;
    int64_t count =
        std::min(lanes, part ? schedule.splits
                             : ceilDiv(view.axes[digit].extent.typical,
                                       schedule.block[digit]));
    lanes = ceilDiv(lanes, count);
    spread(count, !part ? stepBytes(view, schedule, digit)
                  : view.axes.size() > schedule.block.size()
                      ? stepBytes(view, schedule, view.axes.size() - 1)
                      : perShare * real(schedule.sharers));
  }
  if (!plan.sharersAdjoin)
    spread(sharers, perShare);
  return lines;
}

double nnmlir::directClocks(const Gemm &gemm, const Schedule &schedule,
                            const KernelPlan &kernel, const DirectPlan &plan,
                            const Chip &chip, double units) {
  double steps = 1;
  for (size_t axis : gemm.a.axesOf(GemmK))
    steps *= real(gemm.axes()[axis].extent.typical / schedule.block[axis]);
  steps = std::ceil(steps / real(schedule.splits * schedule.sharers));
  // A product is masked unless the block has all the axes that decide it.
  bool masked = false;
  for (size_t axis : gemm.a.axesOf(GemmK))
    if (const ViewDim *clip = findClip(gemm, axis))
      for (size_t other = 0; other < schedule.block.size(); ++other)
        masked |= clip->coefficients[other] != 0 &&
                  gemm.axes()[other].extent.typical > schedule.block[other];

  double instructions = kBlockInstructions +
                        steps * (kBlockStepInstructions +
                                 kBlockProductInstructions *
                                     real(plan.multiplies) * (masked ? 2 : 1)),
         lines = 0;
  // The first sharer stores, and a wave may have none.
  double levels = log2Exact(schedule.sharers),
         storingWaves = std::max(
             plan.sharersAdjoin
                 ? std::min(real(chip.waveSize) / real(schedule.sharers), 1.0)
                 : 1 / real(schedule.sharers),
             real(chip.waveSize) / real(plan.threads));
  instructions +=
      levels * (kShareInstructions + kShareSumInstructions * real(plan.sums));
  std::array views = {&kernel.a, &kernel.b, &kernel.c};
  for (size_t i = 0; i < views.size(); ++i) {
    const BlockAccess &access = plan.accesses[i];
    double count =
        real(access.count) * (views[i] == &kernel.c ? storingWaves : steps);
    instructions +=
        count * (kBlockAccessInstructions +
                 kBlockUnpackInstructions *
                     real(byteWidth(views[i]->type) < 4 ? access.vector : 0));
    // Stores go through to the second-level cache.
    lines += count * linesPerAccess(*views[i], schedule, plan, chip.waveSize) *
             (views[i] == &kernel.c ? kBlockStoreCost : 1);
  }
  instructions *= 1 + std::pow(real(plan.multiplies) / kBlockLongProducts, 2);
  double waves = std::ceil(real(tileCount(gemm, schedule)) / units) *
                 real(plan.threads / chip.waveSize);
  double workgroups =
      real(std::min<int64_t>(chip.registersPerUnit / plan.registers, 2048) /
           plan.threads);
  double resident = workgroups * real(plan.threads / chip.waveSize);
  double alone = levels * kShareClocks + (steps + 1) * kBlockLatencyClocks +
                 kBlockAloneClocks * instructions;
  return contend({waves * instructions * issueClocks(chip) *
                      (1 + kBlockStallWaves / resident),
                  waves * lines * kBlockLineClocks,
                  std::max(1.0, waves / resident) * alone});
}
