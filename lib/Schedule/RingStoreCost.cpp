//===- RingStoreCost.cpp - What the store of a ring's tile takes ----------===//

#include "CostModel.h"
#include "nn-mlir/Schedule/Fill.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr double kResidualByteClocks = 0.072;
static constexpr double kFetchedByteClocks = 0.037;
static constexpr double kTmaStoreBytesPerClock = 27;
static constexpr double kStorePieceClocks = 6.4;
static constexpr double kTransposedPieceClocks = 130;
static constexpr double kStagedStoreClocks = 2.2;
static constexpr double kPlaneStoreClocks = 4.5;
/// With store=filters, for each result of a lane, of all the warps in turn.
static constexpr double kFilterStoreClocks = 3.6;
/// With store=sectors: of a warp's write to shared memory, and for each row, of
/// a pass over its whole sectors and of a store of a run's ends.
static constexpr double kLaidOutClocks = 3.7, kWholePassClocks = 72,
                        kRunEndsClocks = 10;
static constexpr double kDirectStoreClocks = 53;
static constexpr double kStoredSectorClocks = 1.3;
/// The same two with a `run`, and what a store adds where rows share sectors.
static constexpr double kRunStoreClocks = 33, kRunSectorClocks = 0.17,
                        kRaggedRunClocks = 14;
/// Of a sector that a window shares with the tiles of other taps.
static constexpr double kScatteredSectorClocks = 1.9;
/// Of a sector in which a tile has every second element.
static constexpr double kAlternateSectorClocks = 2;
/// The share of their stores that tiles with phases were seen to wait for,
/// without picks and with them. Those staged in channels last wait for all.
static constexpr double kPhaseStoreShare = 0.51, kPickedPhaseStoreShare = 0.8;

/// The sectors that one store of a warp touches. It has so many runs, each of
/// `count` elements along a side.
static double storedSectors(const View &c, AxisRole side, int64_t runs,
                            int64_t count) {
  double apartBytes = std::min(
      real(innerStride(c, side)) * real(byteWidth(c.type)), kSectorBytes);
  double aligned = real(vectorWidth(c, side) * byteWidth(c.type));
  return real(runs) *
         std::min(real(count),
                  real(count) * apartBytes / kSectorBytes + 1 - aligned / 16);
}

/// For each result, where a lane stores so many along gemmM.
static double runClocks(const View &c, int64_t vector, double warpgroups) {
  bool isRagged = std::ranges::any_of(c.axesOf(GemmN), [&](size_t axis) {
    return startWithinSectors(c, c.typicalStride(axis));
  });
  return (kRunStoreClocks / 4 / warpgroups +
          kRunSectorClocks * real(vector * byteWidth(c.type)) +
          (isRagged ? kRaggedRunClocks : 0)) /
         real(32 * vector);
}

/// Clocks for one team to store a tile.
static double writeClocks(const Work &work, const Schedule &schedule,
                          const View &c, const RingPlan &plan) {
  double warpgroups = real(schedule.wavesM * schedule.wavesN),
         elements = work.storeBytes / real(byteWidth(c.type));
  if (schedule.store == StoreMethod::Rows)
    return rowClocks(schedule, *plan.picks).staging;
  if (plan.filters)
    return elements / 32 * kFilterStoreClocks;
  if (schedule.store == StoreMethod::Planes)
    return elements / (plan.storeWidth % 2 == 0 ? 64 : 32) * kPlaneStoreClocks /
           4 / warpgroups;
  if (const std::optional<SectorPlan> &sectors = plan.sectors)
    return real(schedule.tileM / schedule.wavesM / 4) *
           (kLaidOutClocks * real(schedule.tileN / schedule.wavesN) /
                real(32 * sectors->vector) +
            kWholePassClocks * real(ceilDiv(sectors->sectors(), 16)) +
            kRunEndsClocks * sectors->runs * 2 / real(sectors->pieceBytes));
  if (schedule.run > 1 && innerStride(c, GemmM) == 1)
    return elements * runClocks(c,
                                std::min(schedule.run, vectorWidth(c, GemmM)),
                                warpgroups);
  if (plan.joinsPhases())
    return elements *
           runClocks(*joinPhases(c, schedule),
                     plan.picks->joinedPixels * vectorWidth(c, GemmN),
                     warpgroups);
  int64_t vector = vectorWidth(c, plan.storeSide);
  if (schedule.store == StoreMethod::Direct) {
    vector = std::min<int64_t>(vector, 2);
    double sectors = std::min(storedSectors(c, GemmN, 8, 8),
                              storedSectors(c, GemmM, 4 * vector, 8));
    return elements / real(32 * vector) *
           (kDirectStoreClocks / 4 / warpgroups +
            (plan.window && innerStride(c, GemmM) > 1 && schedule.splits == 1
                 ? kScatteredSectorClocks
                 : kStoredSectorClocks) *
                sectors);
  }
  double staging =
      real(schedule.tileM * schedule.tileN) / real(64 * plan.storeWidth) *
      (plan.storeSide == GemmN ? kStorePieceClocks : kTransposedPieceClocks) /
      warpgroups;
  int64_t run = std::min(plan.storeWidth, 32 * vector),
          wrapping = wrappingRun(c, otherSide(plan.storeSide));
  double byLanes = schedule.store == StoreMethod::Staged ? 1
                   : wrapping > 0 ? real(kWarpRows) / real(wrapping)
                                  : 0;
  return staging +
         (1 - byLanes) * work.storeBytes / warpgroups / kTmaStoreBytesPerClock +
         byLanes * elements / real(32 * vector) *
             (kStagedStoreClocks / 4 / warpgroups +
              kStoredSectorClocks *
                  storedSectors(c, plan.storeSide, 32 * vector / run, run));
}

/// What a tile's stores wait for the sectors that it shares with the other
/// residues of a stride.
static double sharedSectorClocks(const Gemm &gemm, const Work &work,
                                 const Schedule &schedule, const View &c) {
  int64_t stride = innerStride(c, storeSide(c));
  bool alternates = gemm.fill.empty() && schedule.splits == 1 &&
                    schedule.phases == 1 && stride > 1 &&
                    stride <= c.flatExtent(Batch) && stride < 8;
  return alternates ? kAlternateSectorClocks * work.storeBytes * real(stride) /
                          kSectorBytes
                    : 0;
}

/// The view along which the lanes store a result with a fill.
static View filledResult(const Gemm &gemm, const Schedule &schedule,
                         const RingPlan &plan) {
  std::optional<FilledLines> lines =
      schedule.store == StoreMethod::Staged
          ? fillLines(gemm.c, gemm.fill, plan.storeSide)
          : std::nullopt;
  return lines ? lines->filled.view : fillView(gemm.c, gemm.fill).view;
}

StoreClocks nnmlir::ringStoreClocks(const Gemm &gemm, const Work &work,
                                    const Schedule &schedule,
                                    const KernelPlan &kernel,
                                    const RingPlan &plan) {
  double residualBytes =
             real(countResiduals(gemm) - schedule.fetch) * work.storeBytes,
         all =
             writeClocks(work, schedule,
                         gemm.fill.empty() ? kernel.c
                                           : filledResult(gemm, schedule, plan),
                         plan) +
             sharedSectorClocks(gemm, work, schedule, kernel.c) +
             (kResidualByteClocks * residualBytes +
              kFetchedByteClocks * real(schedule.fetch) * work.storeBytes) /
                 real(schedule.wavesM * schedule.wavesN);
  return {all, all * (schedule.phases == 1 || plan.stagesPhasesOfA() ||
                              plan.joinsPhases()
                          ? 1
                      : schedule.picks ? kPickedPhaseStoreShare
                                       : kPhaseStoreShare)};
}
