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
static constexpr double kShortStepClocks = 18;
static constexpr double kRingLatencyClocks = 180;
static constexpr double kTmaRowClocks = 1;
/// What a row adds to that, where it has half a line of a transposed operand,
/// and where it crosses into a second line.
static constexpr double kNarrowRowCost = 0.67, kCrossingRowCost = 1.2;
/// What rows add if every second one starts within a sector.
static constexpr double kSplitRowCost = 2.1;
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
/// Pinned tiles all reach a new line of the image at once. They wait so long
/// for it where the image has so many bytes or more.
static constexpr double kPinnedMissClocks = 570;
static constexpr int64_t kUncachedBytes = 24 << 20;
/// What looking ahead adds to a step, with TMA and where threads gather.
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
static constexpr double kNarrowLineCost = 0.16, kCrossingLineCost = 0.29;
static constexpr double kSplitLineCost = 0.1;
/// What a line of the image adds where its tile is pinned.
static constexpr double kPinnedLineClocks = 0.17;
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
/// What the products wait for shared memory: for such a write, and for reading
/// 32 results back.
static constexpr double kLaidOutSharedClocks = 0.33, kLaidOutReadClocks = 0.73;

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

// Of picks.
static constexpr double kPickLatencyClocks = 580, kPickPairClocks = 17;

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
  return startWithinSectors(view, elements);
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
  if (schedule.pin)
    return kPinnedMissClocks *
           std::min(touchedElements(large) * real(byteWidth(large.type)) /
                        real(kUncachedBytes),
                    1.0);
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
  return (spread == 1      ? kLargeOperandLineClocks
          : schedule.queue ? kQueuedOperandLineClocks
                           : kSharedOperandLineClocks) +
         (schedule.pin ? kPinnedLineClocks : 0);
}

/// Where a resident operand has a share of its loads in each tile.
static StageClocks fillClocks(const Gemm &gemm, const Schedule &schedule,
                              const KernelPlan &kernel, const RingPlan &plan,
                              double residentShare) {
  if (plan.window)
    return windowClocks(schedule, plan);
  StageClocks fill;
  fill.missing = missClocks(gemm, schedule);
  if (schedule.widens()) {
    fill.picks = widenClocks(schedule);
    fill.shared += fill.picks.shared;
  }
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
      // A pair takes turns at the loads. Only these kernels were fitted so.
      if (operand->multicast && plan.stagesPhasesOfA())
        share /= 2;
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
                         const KernelPlan &kernel, const StageClocks &fill,
                         double movedBytes) {
  // Each wgmma reads its 64 rows of A and all its rows of B.
  const auto &ring = std::get<RingPlan>(kernel.details);
  double reads =
      real(schedule.tileM / ring.a.phases / 64 *
           ((schedule.holdsAInRegisters() ? 0 : 64 * schedule.wavesN) +
            schedule.tileN / ring.b.phases)) *
      ring.tapShare(schedule) * real(schedule.tileK * byteWidth(kernel.b.type));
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
  return (!pairedSide(schedule) ? 0
          : schedule.picks      ? taken * kPickPairClocks
                                : kPairStepClocks) +
         fill.picking + fill.picks.draining +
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

double nnmlir::ringClocks(const Gemm &gemm, const Work &work,
                          const Schedule &schedule, const KernelPlan &kernel,
                          const RingPlan &plan, double units) {
  double multiple = real(gridMultiple(gemm, schedule));
  double grid = std::max(std::floor(units / multiple), 1.0) * multiple,
         rounds = std::ceil(work.tiles / grid), waves = std::ceil(grid / units),
         relief = 1 + kIdleUnitShare * (1 - work.tiles * work.meanShare /
                                                (waves * rounds * units));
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
  auto [storing, awaited] = ringStoreClocks(gemm, work, schedule, kernel, plan);
  double residualBytes =
             real(countResiduals(gemm) - schedule.fetch) * work.storeBytes,
         store = kRingTileClocks + awaited;
  double draining = schedule.store == StoreMethod::Rows
                        ? rowClocks(schedule, *plan.picks).draining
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
