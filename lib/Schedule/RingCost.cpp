//===- RingCost.cpp - The time of a kernel with TMA and wgmma -------------===//

#include "CostModel.h"
#include "nn-mlir/Schedule/Fill.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>
#include <numeric>
#include <tuple>

using namespace nnmlir;
using enum AxisRole;

static constexpr double kRingStartClocks = 1000;
/// From one workgroup's end to the start of the next on its unit.
static constexpr double kRelaunchClocks = 680;
static constexpr double kRingTileClocks = 250;
/// With one team, the products drain at the end of every tile.
static constexpr double kLoneTeamClocks = 660;
/// What a step adds if it is only one product deep.
static constexpr double kShortStepClocks = 13;
static constexpr double kRingLatencyClocks = 180;
static constexpr double kTmaRowClocks = 1;
/// What a row adds to that, where it has half a line of a transposed operand,
/// and where it crosses into a second line.
static constexpr double kNarrowRowCost = 0.67, kCrossingRowCost = 1;
/// What rows add if every second one starts within a sector.
static constexpr double kSplitRowCost = 2.4;
static constexpr double kTmaBoxClocks = 5.1;
static constexpr double kTmaIm2colBoxClocks = 22;
static constexpr double kFilledRowCost = 2.6;
static constexpr double kFilledChannelCost = 6.4;
/// Of a transposed tile that holds several taps, and so nearly the same lines.
static constexpr double kRepeatedRowCost = 0.78;
/// Where some compute units are idle, the others get more of the L2 cache and
/// of the power.
static constexpr double kIdleUnitShare = 0.24;
/// A queue's producer waits once a tile for its counter.
static constexpr double kDrawClocks = 820;

/// What a load from main memory adds to a load's latency, and how much of that
/// is left where workgroups look ahead.
static constexpr double kRingMissClocks = 710;
static constexpr double kAheadMissShare = 0.074;
/// What that adds to a step, with TMA and where threads gather.
static constexpr double kAheadStepClocks = 2.3, kAheadGatherClocks = 78;
/// Power holds the clock down, so a step's traffic costs time even where
/// another resource is its limit.
static constexpr double kMultiplyShare = 0.84;
static constexpr double kSharedPowerShare = 0.021;
static constexpr double kCachePowerShare = 0.25;
static constexpr double kStepSharpness = 5.4;

// Of the L2 cache. It serves neighbours that ask for the same lines together,
// but the more tiles the smaller operand has, the less often they do.
static constexpr double kLargeOperandLineClocks = 2.1;
static constexpr double kSharedOperandLineClocks = 1;
static constexpr double kQueuedOperandLineClocks = 2.4;
static constexpr double kSmallOperandLineClocks = 0.57;
static constexpr double kSpreadLineClocks = 0.28;
/// What narrow rows add, and rows that cross into a second line.
static constexpr double kNarrowLineCost = 0.16, kCrossingLineCost = 0.3;
static constexpr double kSplitLineCost = 0.1;
static constexpr double kStoredLineClocks = 0.16;

// Of pairs of workgroups.
static constexpr double kPairStartClocks = 240;
static constexpr double kPairStepClocks = 65;
/// What sending half of a gathered operand adds to its latency.
static constexpr double kForwardClocks = 200;
/// What it takes of the threads' time, and of shared memory's for each line.
static constexpr double kForwardWaitClocks = 84;
static constexpr double kForwardLineClocks = 1.7;

// Of stores.
/// The share of one team's stores that holds up the other's products.
static constexpr double kStoreInterference = 0.13;
/// A residual's loads in flight must fit what shared memory leaves of the
/// cache.
static constexpr double kResidualLatencyClocks = 2700;
static constexpr double kResidualByteClocks = 0.072;
static constexpr double kFetchedByteClocks = 0.037;
static constexpr double kTmaStoreBytesPerClock = 27;
static constexpr double kStorePieceClocks = 6.4;
static constexpr double kTransposedPieceClocks = 130;
static constexpr double kStagedStoreClocks = 2.2;
static constexpr double kPlaneStoreClocks = 4.5;
/// With store=sectors: of a warp's write to shared memory, and for each row, of
/// a pass over its whole sectors and of a store of a run's ends.
static constexpr double kLaidOutClocks = 3.6, kWholePassClocks = 75,
                        kRunEndsClocks = 9.9;
/// What the products wait for shared memory: for such a write, and for reading
/// 32 results back.
static constexpr double kLaidOutSharedClocks = 0.36, kLaidOutReadClocks = 0.7;
static constexpr double kDirectStoreClocks = 53;
static constexpr double kStoredSectorClocks = 1.3;
/// Of a sector in which a tile has every second element.
static constexpr double kAlternateSectorClocks = 2;
/// The share of their stores that tiles with phases were seen to wait for.
static constexpr double kPhaseStoreShare = 0.51;

// Of threads that gather.
static constexpr double kGatherStartClocks = 380;
static constexpr double kGatherStepClocks = 130;
/// What a line costs the L2 cache. A folded row mostly finds its lines in the
/// first.
static constexpr double kGatherMissClocks = 0.43;
/// What it costs besides, where each lane has a line of its own.
static constexpr double kScatteredLineClocks = 0.57;
/// How long a line that is in flight takes up the first.
static constexpr double kGatherStayClocks = 660;
static constexpr double kGatherLatencyClocks = 660;
static constexpr double kGatherLoadClocks = 12;
static constexpr double kGatherLineClocks = 0.9;
/// Of each tap's share of a group of rows.
static constexpr double kFanClocks = 37;

// Of cp.async.
static constexpr double kAsyncLatencyClocks = 810;
static constexpr double kAsyncIssueClocks = 14;
static constexpr double kAsyncLineClocks = 0.61;
static constexpr double kAsyncCacheShare = 1.3;

// Of windows.
/// TMA's time for a line of aligned rows, and for a line and a row of others.
static constexpr double kAlignedLineClocks = 4.7, kSkewedLineClocks = 2.6,
                        kSkewedRowClocks = 2.5;
/// The same for a line of rows that the image follows.
static constexpr double kFollowedLineClocks = 3.6;
/// The same for whole planes, and what a pair leaves of it.
static constexpr double kWholeLineClocks = 0.93, kWholePairShare = 0.37;
/// What shared memory takes for a line that arrives.
static constexpr double kLandedLineClocks = 0.15;
static constexpr double kShallowWindowShare = 0.19;
/// What is left of a box's time where a pair shares the operand, and what it
/// costs the L2 cache.
static constexpr double kWindowPairShare = 0.12, kWindowCacheShare = 0.065;
static constexpr double kWindowMissClocks = 90, kNoteClocks = 71;
/// What the threads that multiply add to a step, and for each word that they
/// read for 16 columns.
static constexpr double kWindowStepClocks = 110, kWindowWordClocks = 3.1;
/// What shared memory takes for a warp's read of such a word.
static constexpr double kWindowReadClocks = 1.2;
/// Of a row that is straightened: the warps' time, what an odd skew makes of
/// that, and shared memory's time.
static constexpr double kStraightenClocks = 1.7, kOddRowCost = 2.8,
                        kStraightenSharedClocks = 0.72;
/// What a third warpgroup that multiplies makes of their time.
static constexpr double kCrowdedStraightenCost = 1.3;

// Of picks.
static constexpr double kPickLatencyClocks = 580, kPickPairClocks = 17;
/// The share of their stores that such tiles were seen to wait for.
static constexpr double kPickedPhaseStoreShare = 0.8, kPickStoreShare = 1;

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

/// Clocks for one team to store a tile.
static double ringStoreClocks(const Work &work, const Schedule &schedule,
                              const View &c, const RingPlan &plan) {
  double warpgroups = real(schedule.wavesM * schedule.wavesN),
         elements = work.storeBytes / real(byteWidth(c.type));
  if (schedule.store == StoreMethod::Rows)
    return rowClocks(schedule, *plan.picks, byteWidth(c.type)).staging;
  if (schedule.store == StoreMethod::Planes)
    return elements / (plan.storeWidth % 2 == 0 ? 64 : 32) * kPlaneStoreClocks /
           4 / warpgroups;
  if (const std::optional<SectorPlan> &sectors = plan.sectors)
    return real(schedule.tileM / schedule.wavesM / 4) *
           (kLaidOutClocks * real(schedule.tileN / schedule.wavesN) /
                real(32 * sectors->vector) +
            kWholePassClocks * real(ceilDiv(sectors->sectors(), 16)) +
            kRunEndsClocks * sectors->runs * 2 / real(sectors->pieceBytes));
  int64_t vector = vectorWidth(c, plan.storeSide);
  if (schedule.store == StoreMethod::Direct) {
    vector = std::min<int64_t>(vector, 2);
    double sectors = std::min(storedSectors(c, GemmN, 8, 8),
                              storedSectors(c, GemmM, 4 * vector, 8));
    return elements / real(32 * vector) *
           (kDirectStoreClocks / 4 / warpgroups +
            kStoredSectorClocks * sectors);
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

static bool isNarrow(const TensorMapPlan &map) {
  return map.inner != GemmK && map.width == kNarrowBox;
}

/// The share of a box's rows that cross from one line of the cache to the next.
static double crossingShare(const View &view, const TensorMapPlan &map) {
  int64_t bytes = byteWidth(view.type), rowBytes = map.width * bytes,
          alignedBytes =
              std::gcd(rowBytes, map.dims[1].index.stride.typical * bytes);
  return real(rowBytes - alignedBytes) / kLineBytes;
}

/// Whether every second row or group starts within a sector.
static bool splitsSectors(const View &view, const TensorMapPlan &map) {
  int64_t elements = std::gcd(map.width, map.dims[1].index.stride.typical);
  for (size_t axis : view.axesOf(Batch))
    elements = std::gcd(elements, view.typicalStride(axis));
  return real(elements * byteWidth(view.type)) < kSectorBytes;
}

/// TMA works a row of a box at a time, and is slower where it must fill in.
static double tmaClocks(const View &view, const RingOperand &operand,
                        AxisRole side, int64_t tile) {
  const TensorMapPlan &map = operand.boxes;
  auto filled = [](int64_t extent, int64_t size) {
    return 1 - real(extent) / real(ceilDiv(extent, size) * size);
  };
  double rowBytes = real(map.width * byteWidth(view.type)),
         rows = real(operand.bytes) / rowBytes;
  int64_t channels = map.dims[0].index.extent.typical;
  double share = 1 + kFilledChannelCost * filled(channels, map.width) +
                 kCrossingRowCost * crossingShare(view, map) +
                 (isNarrow(map) ? kNarrowRowCost : 0) +
                 (splitsSectors(view, map) ? kSplitRowCost : 0);
  if (map.inner != side)
    share += kFilledRowCost * filled(view.flatExtent(side), tile);
  else if (map.im2col)
    share += kRepeatedRowCost * std::max(real(tile) / real(channels) - 1, 0.0);
  return rows * kTmaRowClocks * share +
         rows / real(map.rows) *
             (map.im2col ? kTmaIm2colBoxClocks : kTmaBoxClocks);
}

namespace {
/// What filling one stage asks, in clocks, of the path from the L2 cache, of
/// shared memory, of the threads that gather, and of that cache.
struct Fill {
  double loading = 0, shared = 0, waiting = 0, cache = 0;
  /// What main memory adds to the latency.
  double missing = 0;
  PickClocks picks;
};
} // namespace

/// Shared memory and the first-level cache divide 256 KiB. Above 100, that is
/// in steps of 32, and the driver keeps 1 for each workgroup.
static double cacheLeftBytes(const RingPlan &plan) {
  int64_t wanted = std::max<int64_t>(ceilDiv(plan.sharedBytes, 1024) + 1, 100);
  return real(256 - 100 - ceilDiv(wanted - 100, 32) * 32) * 1024;
}

/// What main memory adds to the latency of a step. A window reads each element
/// several times, and misses only once.
static double missClocks(const Gemm &gemm, const Schedule &schedule) {
  bool streamsA = fastSide(gemm, schedule) == GemmN;
  const View &large = streamsA ? gemm.a : gemm.b;
  double loaded = real(large.flatExtent(Batch)) *
                  real(large.flatExtent(GemmK)) *
                  real(large.flatExtent(streamsA ? GemmM : GemmN));
  return kRingMissClocks *
         std::min(
             touchedElements(large) / loaded *
                 real(schedule.halo * (schedule.picks ? 1 : schedule.phases)),
             1.0) *
         (schedule.ahead ? kAheadMissShare : 1);
}

/// What a line of one side's operand costs the L2 cache.
static double lineClocks(const Gemm &gemm, const Schedule &schedule,
                         AxisRole side) {
  AxisRole fast = fastSide(gemm, schedule);
  int64_t spread = tilesAlong(gemm, schedule, fast);
  if (side == fast)
    return kSmallOperandLineClocks +
           kSpreadLineClocks * std::log2(real(std::min<int64_t>(spread, 16)));
  if (spread == 1)
    return kLargeOperandLineClocks;
  return schedule.queue ? kQueuedOperandLineClocks : kSharedOperandLineClocks;
}

static Fill windowClocks(const Schedule &schedule, const RingPlan &plan) {
  const WindowPlan &window = *plan.window;
  double share = plan.tapShare(schedule);
  Fill fill{.missing = kWindowMissClocks};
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
  return fill;
}

/// Where a resident operand has a share of its loads in each tile.
static Fill fillClocks(const Gemm &gemm, const Schedule &schedule,
                       const KernelPlan &kernel, const RingPlan &plan,
                       double residentShare) {
  if (plan.window)
    return windowClocks(schedule, plan);
  Fill fill;
  fill.missing = missClocks(gemm, schedule);
  double warpsAtWork = 0, linesInFlight = 0, issuing = 0, forwarding = 0;
  for (auto [view, operand, side] : {std::tuple(&kernel.a, &plan.a, GemmM),
                                     std::tuple(&kernel.b, &plan.b, GemmN)}) {
    const std::optional<GatherPlan> &threads = operand->gather;
    double share = (operand->resident ? residentShare : 1) *
                   real(schedule.stagesPerStep());
    if (share == 0)
      continue;
    if (operand->isPicked) {
      fill.picks = pickClocks(schedule, plan);
      fill.cache += lineClocks(gemm, schedule, side) * fill.picks.cacheLines;
      fill.shared += fill.picks.shared;
      continue;
    }
    if (operand->parts() > 1) {
      fill.missing += kForwardClocks;
      fill.shared += kForwardLineClocks * real(operand->bytes / 2) / kLineBytes;
      forwarding = kForwardWaitClocks;
    }
    if (operand->asyncVector > 0) {
      // Few rows start with a line. Only 16 bytes can pass the first cache by.
      double bytes = share * real(operand->bytes / operand->parts()),
             vectorBytes = real(operand->asyncVector * byteWidth(view->type)),
             rowBytes = real(operand->boxes.width * operand->boxesAbreast() *
                             byteWidth(view->type)),
             stride = real(innerStride(*view, operand->boxes.inner)),
             lines = bytes / rowBytes *
                     (1 + stride * (rowBytes - vectorBytes) / kLineBytes);
      fill.cache += kAsyncCacheShare * lineClocks(gemm, schedule, side) *
                    std::min(stride, kSectorBytes / 4) * bytes / kLineBytes;
      fill.shared += lines * kAsyncLineClocks;
      issuing += bytes / vectorBytes / kWarpgroupThreads * kAsyncIssueClocks;
      linesInFlight += vectorBytes < 16 ? lines : 0;
      continue;
    }
    if (!threads) {
      fill.cache +=
          (operand->multicast ? 0.5 : 1) * share *
          lineClocks(gemm, schedule, side) * real(operand->bytes) / kLineBytes *
          (1 + kCrossingLineCost * crossingShare(*view, operand->boxes) +
           (isNarrow(operand->boxes) ? kNarrowLineCost : 0) +
           (splitsSectors(*view, operand->boxes) ? kSplitLineCost : 0));
      fill.loading +=
          share * tmaClocks(*view, *operand, side,
                            (side == GemmM ? schedule.tileM : schedule.tileN) /
                                operand->phases);
      continue;
    }
    // Gathered rows pass through the memory that wgmma reads.
    double warps = share * real(threads->groups),
           lines = warps * threads->loadsPerRow * threads->linesPerLoad;
    fill.shared +=
        share * real(operand->bytes / operand->parts()) / kSharedBytesPerClock +
        lines * kGatherLineClocks;
    fill.loading += threads->folded ? 0 : lines * kGatherMissClocks;
    fill.waiting +=
        warps * (kGatherLatencyClocks / real(threads->groupsInFlight) +
                 kGatherLoadClocks * threads->loadsPerRow +
                 (threads->fan ? kFanClocks * real(schedule.taps) : 0));
    if (threads->linesPerLoad > 16)
      fill.cache += lines * kScatteredLineClocks;
    linesInFlight += threads->folded ? lines / threads->loadsPerRow : lines;
    warpsAtWork += warps;
  }
  // Each of two warpgroups waits for its loads, four warps at a time.
  if (warpsAtWork > 0)
    fill.waiting *= std::ceil(warpsAtWork / 4) / warpsAtWork;
  double staying =
      kGatherStayClocks * linesInFlight * kLineBytes / cacheLeftBytes(plan);
  fill.waiting =
      plan.producers == 1
          ? staying
          : contend({(issuing + forwarding +
                      std::max(fill.waiting,
                               issuing > 0 ? kAsyncLatencyClocks : 0)) /
                         2,
                     staying});
  return fill;
}

static double stepClocks(const Work &work, const Schedule &schedule,
                         const KernelPlan &kernel, const Fill &fill,
                         double movedBytes) {
  // Each wgmma reads its 64 rows of A and all its rows of B.
  const auto &ring = std::get<RingPlan>(kernel.details);
  double reads =
      real(schedule.tileM / ring.a.phases / 64 *
           ((schedule.holdsAInRegisters() ? 0 : 64 * schedule.wavesN) +
            schedule.tileN / ring.b.phases)) *
      ring.tapShare(schedule) * real(schedule.tileK * byteWidth(kernel.a.type));
  // A stage is filled, multiplied, and released only after the next one is.
  double taken = real(schedule.stagesPerStep()),
         lap = taken * kRingLatencyClocks + fill.loading + 2 * fill.waiting +
               2 * work.multiplyClocks + (schedule.picks ? 0 : fill.missing),
         imageLap = schedule.picks
                        ? (kPickLatencyClocks + fill.missing +
                           fill.picks.copying + work.multiplyClocks) /
                              real(schedule.picks)
                        : 0;
  double shared = reads / kSharedBytesPerClock + fill.shared,
         cache = fill.cache + kStoredLineClocks * movedBytes / kLineBytes /
                                  std::max(work.steps, 1.0);
  double picking =
      ring.window ? kWindowStepClocks +
                        kWindowWordClocks * ring.tapShare(schedule) *
                            real(ring.window->words * ring.window->ownBoxes)
                  : 0;
  return (!pairedSide(schedule) ? 0
          : schedule.picks      ? taken * kPickPairClocks
                                : kPairStepClocks) +
         picking + fill.picks.draining +
         (schedule.tileK == kernel.instruction->k ? kShortStepClocks : 0) +
         (schedule.gather ? kGatherStepClocks : 0) +
         (!schedule.ahead   ? 0
          : schedule.gather ? kAheadGatherClocks
                            : kAheadStepClocks) +
         kSharedPowerShare * shared + kCachePowerShare * cache +
         contend({kMultiplyShare * work.multiplyClocks, shared, fill.waiting,
                  fill.loading, cache, lap / real(schedule.stages), imageLap,
                  fill.picks.copying, fill.picks.picking},
                 kStepSharpness);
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

double nnmlir::ringClocks(const Gemm &gemm, const Work &work,
                          const Schedule &schedule, const KernelPlan &kernel,
                          const RingPlan &plan, double units) {
  double multiple = real(gridMultiple(gemm, schedule));
  double grid = std::max(std::floor(units / multiple), 1.0) * multiple,
         rounds = std::ceil(work.tiles / grid), waves = std::ceil(grid / units),
         relief =
             1 + kIdleUnitShare * (1 - work.tiles / (waves * rounds * units));
  auto multiplyWith = [&](double residentShare) {
    return work.steps / relief *
           stepClocks(work, schedule, kernel,
                      fillClocks(gemm, schedule, kernel, plan, residentShare),
                      work.storeBytes * real(1 + countResiduals(gemm)));
  };
  // TMA can load a resident operand about as fast as the first tile takes it.
  bool firstIsSlow = (plan.a.resident && !plan.a.isLoadedByTma()) ||
                     (plan.b.resident && !plan.b.isLoadedByTma());
  double multiply = multiplyWith(firstIsSlow ? 0 : 1 / rounds),
         first = firstIsSlow ? multiplyWith(1) : multiply;
  // Until a workgroup has had each residue of a stride, one has had the
  // longest.
  if (!schedule.queue && work.longestShare > 1 &&
      rounds < real(countResidues(gemm)))
    first *= work.longestShare;
  double residualBytes =
             real(countResiduals(gemm) - schedule.fetch) * work.storeBytes,
         storing =
             ringStoreClocks(work, schedule,
                             gemm.fill.empty()
                                 ? kernel.c
                                 : filledResult(gemm, schedule, plan),
                             plan) +
             sharedSectorClocks(gemm, work, schedule, kernel.c) +
             (kResidualByteClocks * residualBytes +
              kFetchedByteClocks * real(schedule.fetch) * work.storeBytes) /
                 real(schedule.wavesM * schedule.wavesN),
         store = kRingTileClocks +
                 storing * (schedule.picks        ? schedule.phases > 1
                                                        ? kPickedPhaseStoreShare
                                                        : kPickStoreShare
                            : schedule.phases > 1 ? kPhaseStoreShare
                                                  : 1);
  double draining =
      schedule.store == StoreMethod::Rows
          ? rowClocks(schedule, *plan.picks, byteWidth(kernel.c.type)).draining
          : 0;
  if (plan.sectors)
    multiply += real(schedule.tileM * schedule.tileN) / 32 *
                (kLaidOutSharedClocks / real(plan.sectors->vector) +
                 kLaidOutReadClocks);
  double round = contend(
      {schedule.teams == 1 ? multiply + store + kLoneTeamClocks
                           : contend({multiply + kStoreInterference * storing,
                                      (multiply + store) / 2}),
       schedule.queue ? kDrawClocks : 0, draining,
       kResidualLatencyClocks * residualBytes / cacheLeftBytes(plan)});
  return waves *
             ((rounds - 1) * round + first + store + draining +
              kRingStartClocks + (pairedSide(schedule) ? kPairStartClocks : 0) +
              (schedule.gather ? kGatherStartClocks : 0)) +
         (waves - 1) * kRelaunchClocks;
}
