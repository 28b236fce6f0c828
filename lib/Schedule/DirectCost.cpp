//===- DirectCost.cpp - The time of a kernel with no tiles ----------------===//

#include "CostModel.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr double kBlockInstructions = 22;
static constexpr double kBlockStepInstructions = 97;
static constexpr double kBlockAccessInstructions = 4.1;
static constexpr double kBlockUnpackInstructions = 0.81;
static constexpr double kBlockProductInstructions = 0.67;
/// A block with this many products takes twice as long for each, since its code
/// outgrows the instruction cache.
static constexpr double kBlockLongProducts = 2700;
/// Fewer resident waves leave a SIMD idle while they wait.
static constexpr double kBlockStallWaves = 2.2;
static constexpr double kBlockLineClocks = 0.39;
static constexpr double kBlockStoreCost = 10;
static constexpr double kBlockLatencyClocks = 62;
static constexpr double kBlockAloneClocks = 2.2;

/// The cache lines that one access of a wave touches in a direct kernel.
static double linesPerAccess(const View &view, const Schedule &schedule,
                             const DirectPlan &plan, int64_t lanes) {
  double lines = 1, spanBytes = 0;
  for (size_t digit : plan.digits) {
    bool part = digit == DirectPlan::kPart;
    size_t axis = digit;
    if (part && view.axes.size() > schedule.block.size())
      axis = view.axes.size() - 1;
    else if (part)
      for (size_t reduced : view.axesOf(GemmK))
        if (axis == digit ||
            view.axes[reduced].extent.typical > schedule.block[reduced])
          axis = reduced;
    int64_t block = axis < schedule.block.size() ? schedule.block[axis] : 1;
    int64_t count =
        std::min(lanes, part ? schedule.splits
                             : ceilDiv(view.axes[axis].extent.typical, block));
    lanes = ceilDiv(lanes, count);
    if (double stepBytes = std::abs(real(view.typicalStride(axis))) *
                           real(block * byteWidth(view.type));
        stepBytes > 0) {
      spanBytes += real(count - 1) * stepBytes;
      lines = std::min(lines * real(count), 1 + spanBytes / kLineBytes);
    }
  }
  return lines;
}

double nnmlir::directClocks(const Gemm &gemm, const Schedule &schedule,
                            const KernelPlan &kernel, const DirectPlan &plan,
                            const Chip &chip, double units) {
  double steps = 1;
  for (size_t axis : gemm.a.axesOf(GemmK))
    steps *= real(gemm.axes()[axis].extent.typical / schedule.block[axis]);
  steps = std::ceil(steps / real(schedule.splits));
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
  std::array views = {&kernel.a, &kernel.b, &kernel.c};
  for (size_t i = 0; i < views.size(); ++i) {
    const BlockAccess &access = plan.accesses[i];
    double count = real(access.count) * (views[i] == &kernel.c ? 1 : steps);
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
  double alone =
      (steps + 1) * kBlockLatencyClocks + kBlockAloneClocks * instructions;
  return contend({waves * instructions * issueClocks(chip) *
                      (1 + kBlockStallWaves / resident),
                  waves * lines * kBlockLineClocks,
                  std::max(1.0, waves / resident) * alone});
}
