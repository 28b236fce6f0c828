//===- PickCost.cpp - What a step of picks takes --------------------------===//

#include "CostModel.h"

using namespace nnmlir;

/// Of a line that is copied: the L2 cache's time as a share of TMA's, and
/// shared memory's.
static constexpr double kCopiedCacheShare = 0.73, kCopiedLineClocks = 0.78;
/// Of a copying warp's pass over 32 chunks, and of each channel in that.
static constexpr double kPassClocks = 130, kChannelClocks = 7.2;
/// What shared memory takes for a warp's read, and for each further turn.
static constexpr double kReadClocks = 1.4, kTurnClocks = 0.24;
/// What a warpgroup takes to make a fragment: for each read, and besides.
static constexpr double kFragmentReadClocks = 12, kFragmentClocks = 34;
/// The products drain after each step, which other warpgroups mostly hide.
static constexpr double kDrainClocks = 180, kLoneDrainClocks = 160;
/// What a fragment adds to that where registers are too few to make it early.
static constexpr double kCrampedClocks = 25;
static constexpr double kTapClocks = 19;

PickClocks nnmlir::pickClocks(const Schedule &schedule, const RingPlan &ring) {
  const PickPlan &plan = *ring.picks;
  double lines = real(schedule.tapK()) * plan.copiedChunks *
                 PickPlan::kChunkBytes / kLineBytes,
         fragments = real(schedule.waveRows(/*ofA=*/true) / 64 *
                          schedule.tileK / (8 * plan.perWord)),
         reads = real(4 * plan.perWord),
         warps = real(4 * schedule.wavesM * schedule.wavesN);
  return {.cacheLines = kCopiedCacheShare * lines,
          .shared = kCopiedLineClocks * lines +
                    warps * fragments * reads *
                        (kReadClocks + kTurnClocks * (plan.turns - 1)),
          .copying = real(ceilDiv(plan.chunks, 32)) *
                     (kPassClocks + kChannelClocks * real(schedule.tapK()) /
                                        PickPlan::kCopyingWarps),
          .picking =
              fragments * (kFragmentClocks + kFragmentReadClocks * reads),
          .draining = (warps > 4 ? kDrainClocks : kLoneDrainClocks) +
                      kTapClocks * real(schedule.halo) +
                      (ring.isCramped ? kCrampedClocks * fragments : 0)};
}
