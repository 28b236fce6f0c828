//===- PickCost.cpp - What a step of picks takes --------------------------===//

#include "CostModel.h"

using namespace nnmlir;

/// Of a line that is copied: the L2 cache's time as a share of TMA's, and
/// shared memory's.
static constexpr double kCopiedCacheShare = 0.29, kCopiedLineClocks = 0.84;
/// Of a copying warp's pass over 32 chunks, and of each channel in that.
static constexpr double kPassClocks = 230, kChannelClocks = 5;
/// What shared memory takes for a warp's read, and for each further turn.
static constexpr double kReadClocks = 1.5, kTurnClocks = 0.25;
/// What a warpgroup takes to make a fragment: for each read, and besides.
static constexpr double kFragmentReadClocks = 14, kFragmentClocks = 19;
/// The same four with a `run`, and its drain.
static constexpr double kRunReadClocks = 0.19, kRunTurnClocks = 1.2;
static constexpr double kRunFragmentReadClocks = 7.8, kRunFragmentClocks = 13;
static constexpr double kRunDrainClocks = 80;
/// What a fragment adds where no other warpgroup multiplies meanwhile.
static constexpr double kRunAloneClocks = 6.5;
/// What each further phase adds to that.
static constexpr double kPhaseClocks = 4.5;
/// The products drain after each step, which other warpgroups mostly hide.
static constexpr double kDrainClocks = 160;
/// What a fragment adds to that where registers are too few to make it early.
static constexpr double kCrampedClocks = 44;
static constexpr double kTapClocks = 21;
/// Of a warp's write to the result's rows.
static constexpr double kStageClocks = 1.8;
/// Of a pass over 32 chunks of one row, of each piece that a chunk can have,
/// and of each chunk that is stored.
static constexpr double kRowClocks = 2.9, kPieceClocks = 0.77,
                        kChunkClocks = 0.68;

RowClocks nnmlir::rowClocks(const Schedule &schedule, const PickPlan &plan) {
  const PlaneRows &rows = *plan.result;
  int64_t run = plan.stagedRun, pieces = kChunkBytes / plan.pieceBytes;
  return {kStageClocks * real(schedule.tileM * schedule.tileN / (32 * run)),
          real(schedule.tileN / schedule.phases) *
              (real(ceilDiv(rows.chunks, 32)) *
                   (kRowClocks + kPieceClocks * real(pieces)) +
               kChunkClocks * rows.copiedChunks)};
}

/// Those of A that a warpgroup makes in a step, each so many columns wide.
static double countFragments(const Schedule &schedule, int64_t columns) {
  return real(schedule.waveRows(/*ofA=*/true) / 64 * schedule.tileK / columns);
}

/// What they take, where each needs so many reads of so many turns.
static PickClocks fragmentClocks(const Schedule &schedule, double fragments,
                                 double reads, double turns) {
  double warps = real(4 * schedule.wavesM * schedule.wavesN);
  return {.shared = warps * fragments * reads *
                    (kReadClocks + kTurnClocks * (turns - 1)),
          .picking =
              fragments * (kFragmentClocks + kFragmentReadClocks * reads),
          .draining = kDrainClocks};
}

/// The same where a read takes several pixels of a run.
static PickClocks runClocks(const Schedule &schedule, const PickPlan &plan,
                            double fragments) {
  double reads = 0, turns = 0;
  for (const std::vector<RunReads::Read> &set : plan.reads.sets)
    for (const RunReads::Read &read : set) {
      ++reads;
      turns += real(plan.image.turnsToRead(read.bytes));
    }
  double repeats = fragments * real(4 * plan.image.perLane) /
                   real(std::ssize(plan.image.taps));
  return {.shared = real(4 * schedule.wavesM * schedule.wavesN) * repeats *
                    (kRunReadClocks * reads + kRunTurnClocks * turns),
          .picking = fragments * kRunFragmentClocks +
                     repeats * reads * kRunFragmentReadClocks,
          .draining = kRunDrainClocks +
                      (schedule.teams > 1 ? fragments * kRunAloneClocks : 0)};
}

PickClocks nnmlir::pickClocks(const Schedule &schedule, const RingPlan &ring) {
  const PlaneRows &plan = ring.picks->image;
  double lines = real(schedule.tapK()) * plan.copiedChunks * kChunkBytes /
                 kLineBytes,
         fragments = countFragments(schedule, 8 * plan.perLane);
  PickClocks clocks = plan.run > 1
                          ? runClocks(schedule, *ring.picks, fragments)
                          : fragmentClocks(schedule, fragments,
                                           real(4 * plan.perLane), plan.turns);
  clocks.cacheLines = kCopiedCacheShare * lines;
  clocks.shared += kCopiedLineClocks * lines;
  clocks.copying = real(ceilDiv(plan.chunks, 32)) *
                   (kPassClocks + kChannelClocks * real(schedule.tapK()) /
                                      PickPlan::kCopyingWarps);
  clocks.picking += fragments * kPhaseClocks * (ring.tapShare(schedule) - 1);
  clocks.draining += kTapClocks * real(schedule.stagesPerStep()) +
                     (ring.isCramped ? kCrampedClocks * fragments : 0);
  return clocks;
}

PickClocks nnmlir::widenClocks(const Schedule &schedule) {
  return fragmentClocks(schedule, countFragments(schedule, 16), /*reads=*/4,
                        /*turns=*/1);
}
