//===- WindowCost.cpp - What a step of a window takes ---------------------===//

#include "CostModel.h"

#include <algorithm>

using namespace nnmlir;

/// TMA's time for a line of aligned rows, and for a line and a row of others.
static constexpr double kAlignedLineClocks = 4, kSkewedLineClocks = 2.6,
                        kSkewedRowClocks = 2.1;
/// The same for a line of rows that the image follows.
static constexpr double kFollowedLineClocks = 3;
/// The same for whole planes, and what a pair leaves of it.
static constexpr double kWholeLineClocks = 1.7, kWholePairShare = 0.6;
/// What shared memory takes for a line that arrives.
static constexpr double kLandedLineClocks = 0.094;
static constexpr double kShallowWindowShare = 0.15;
/// What is left of a box's time where a pair shares the operand, and what it
/// costs the L2 cache.
static constexpr double kWindowPairShare = 0.3, kWindowCacheShare = 0.054;
static constexpr double kWindowMissClocks = 63, kNoteClocks = 51;
/// What the threads that multiply add to a step, and for each word that they
/// read for 16 columns.
static constexpr double kWindowStepClocks = 130, kWindowWordClocks = 3;
/// What shared memory takes for a warp's read of such a word.
static constexpr double kWindowReadClocks = 1.2;
/// Of a row that is straightened: the warps' time, what an odd skew makes of
/// that, and shared memory's time.
static constexpr double kStraightenClocks = 1.4, kOddRowCost = 3.3,
                        kStraightenSharedClocks = 0.63;
/// What a third warpgroup that multiplies makes of their time.
static constexpr double kCrowdedStraightenCost = 1.2;
/// What it adds to a step.
static constexpr double kCrowdedStepClocks = 30;

StageClocks nnmlir::windowClocks(const Schedule &schedule,
                                 const RingPlan &plan) {
  const WindowPlan &window = *plan.window;
  double share = plan.tapShare(schedule);
  StageClocks fill{.missing = kWindowMissClocks};
  for (const RingOperand *operand : {&plan.a, &plan.b}) {
    double lines = share * real(operand->bytes) / kLineBytes;
    if (operand->isWhole) {
      lines =
          real(operand == &plan.a ? operand->bytes / window.stepsPerImage()
                                  : 2 * schedule.tileN * window.planePixels) /
          kLineBytes;
      fill.loading +=
          lines * kWholeLineClocks * (operand->multicast ? kWholePairShare : 1);
      fill.shared += lines * kLandedLineClocks;
      continue;
    }
    double rows = lines * kLineBytes / real(2 * operand->boxes.width);
    fill.loading +=
        (operand->multicast ? kWindowPairShare : 1) *
        (operand->boxes.isSwizzled
             ? (window.follows ? kFollowedLineClocks : kAlignedLineClocks) *
                   lines
             : kSkewedLineClocks * lines + kSkewedRowClocks * rows);
    fill.shared += lines * kLandedLineClocks;
  }
  // With a stride, two lanes meet in each bank.
  double reads = real(schedule.wavesM * schedule.wavesN * 4 * 4 * window.words *
                      window.ownBoxes) *
                 share;
  fill.shared += kWindowReadClocks * reads *
                 real(std::min<int64_t>(window.pixelStride, 2));
  if (window.straightens() && !window.follows) {
    fill.shared += kStraightenSharedClocks * share * real(schedule.tileN);
    fill.waiting = kStraightenClocks * share * real(schedule.tileN) *
                   (window.gradient.skew % 2 ? kOddRowCost : 1) *
                   (plan.consumers == 3 ? kCrowdedStraightenCost : 1);
  }
  fill.waiting += kNoteClocks;
  // With two stages, nothing is loaded while a step is straightened.
  if (schedule.stages == 2)
    fill.missing += kShallowWindowShare * fill.loading;
  fill.cache = kWindowCacheShare * fill.loading;
  fill.picking =
      kWindowStepClocks + (plan.consumers == 3 ? kCrowdedStepClocks : 0) +
      kWindowWordClocks * share * real(window.words * window.ownBoxes);
  return fill;
}
