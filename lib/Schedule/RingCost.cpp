//===- RingCost.cpp - The time of a kernel with TMA and wgmma -------------===//

#include "CostModel.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>
#include <tuple>

using namespace nnmlir;
using enum AxisRole;

static constexpr double kRingStartClocks = 690;
static constexpr double kRingStepClocks = 2.3;
static constexpr double kRingTileClocks = 540;
static constexpr double kRingLatencyClocks = 860;
static constexpr double kWgmmaReadShare = 1;
static constexpr double kTmaWriteShare = 0.033;
static constexpr double kTmaRowClocks = 0.78;
static constexpr double kTmaByteClocks = 0.00051;
static constexpr double kTmaBoxClocks = 23;
static constexpr double kTmaIm2colBoxClocks = 43;
static constexpr double kFilledRowCost = 4.1;
static constexpr double kFilledChannelCost = 4.7;
/// Of a transposed tile that holds several taps, and so nearly the same lines.
static constexpr double kRepeatedRowCost = 0.63;
/// Where some compute units are idle, the others get more of the L2 cache and
/// of the power.
static constexpr double kIdleUnitShare = 0.39;
/// The card runs at its limit of power, so each byte that moves slows its
/// clock.
static constexpr double kLoadPowerClocks = 0.0001, kReadPowerClocks = 0.000065;
/// A queue's producer waits once a tile for its counter.
static constexpr double kDrawClocks = 500;

// Of pairs of workgroups.
static constexpr double kPairStartClocks = 220;
static constexpr double kPairStepClocks = 65;
static constexpr double kMulticastLoadShare = 0.74;

// Of their stores.
/// The share of one team's stores that holds up the other's products.
static constexpr double kStoreInterference = 0.15;
/// A residual's loads in flight must fit what shared memory leaves of the
/// cache.
static constexpr double kResidualLatencyClocks = 2800;
static constexpr int64_t kCacheAndSharedBytes = 256 * 1024;
static constexpr double kTmaStoreBytesPerClock = 23;
static constexpr double kStorePieceClocks = 8.6;
static constexpr double kTransposedPieceClocks = 290;
static constexpr double kStagedStoreClocks = 3.8;
static constexpr double kDirectStoreClocks = 48;
static constexpr double kStoredSectorClocks = 0.65;

// Of threads that gather.
static constexpr double kGatherStartClocks = 930;
static constexpr double kGatherStepClocks = 54;
/// What a line costs the L2 cache, where the taps of a folded row do not find
/// it in the first.
static constexpr double kGatherMissClocks = 1.5;
/// How long a line that is in flight takes up that cache.
static constexpr double kGatherStayClocks = 440;
static constexpr double kGatherLatencyClocks = 740;
static constexpr double kGatherLoadClocks = 6.9;
static constexpr double kGatherLineClocks = 0.75;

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
  if (schedule.store == StoreMethod::Tma)
    return staging + work.storeBytes / warpgroups / kTmaStoreBytesPerClock;
  int64_t run = std::min(plan.storeWidth, 32 * vector);
  return staging +
         elements / real(32 * vector) *
             (kStagedStoreClocks / 4 / warpgroups +
              kStoredSectorClocks *
                  storedSectors(c, plan.storeSide, 32 * vector / run, run));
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
  double share = 1 + kFilledChannelCost * filled(channels, map.width);
  if (map.inner != side)
    share += kFilledRowCost * filled(view.flatExtent(side), tile);
  else if (map.im2col)
    share += kRepeatedRowCost * std::max(real(tile) / real(channels) - 1, 0.0);
  return rows * (kTmaRowClocks + kTmaByteClocks * rowBytes) * share +
         rows / real(map.rows) *
             (map.im2col ? kTmaIm2colBoxClocks : kTmaBoxClocks);
}

double nnmlir::ringClocks(const Gemm &gemm, const Work &work,
                          const Schedule &schedule, const KernelPlan &kernel,
                          const RingPlan &plan, double units) {
  double multiple = real(gridMultiple(gemm, schedule));
  double grid = std::max(std::floor(units / multiple), 1.0) * multiple,
         rounds = std::ceil(work.tiles / grid) * std::ceil(grid / units);
  // Each wgmma reads its 64 rows of A and all its rows of B.
  double reads =
      real(schedule.tileM / 64 * (64 * schedule.wavesN + schedule.tileN)) *
      real(schedule.tileK * byteWidth(kernel.a.type));
  double loading = 0, shared = kWgmmaReadShare * reads / kSharedBytesPerClock,
         waiting = 0, warpsAtWork = 0, loadedBytes = 0, linesInFlight = 0;
  for (auto [view, operand, side] : {std::tuple(&kernel.a, &plan.a, GemmM),
                                     std::tuple(&kernel.b, &plan.b, GemmN)}) {
    const std::optional<GatherPlan> &threads = operand->gather;
    double share = operand->resident ? 1 / rounds : 1;
    loadedBytes += share * real(operand->bytes) / (operand->multicast ? 2 : 1);
    shared += share * real(operand->bytes) / kSharedBytesPerClock *
              (threads ? 1 : kTmaWriteShare);
    if (!threads) {
      loading += (operand->multicast ? kMulticastLoadShare : share) *
                 tmaClocks(*view, *operand, side,
                           side == GemmM ? schedule.tileM : schedule.tileN);
      continue;
    }
    // Gathered rows pass through the memory that wgmma reads, and each of two
    // warpgroups waits for its loads.
    double warps = share * real(threads->rows) / 32;
    shared += warps * threads->loadsPerRow * threads->linesPerLoad *
              kGatherLineClocks;
    if (!threads->folded)
      loading += warps * threads->loadsPerRow * threads->linesPerLoad *
                 kGatherMissClocks;
    linesInFlight += warps * threads->loadsPerRow * threads->linesPerLoad /
                     (threads->folded ? threads->loadsPerRow : 1);
    warpsAtWork += warps;
    waiting += warps * (kGatherLatencyClocks / real(threads->groupsInFlight) +
                        kGatherLoadClocks * threads->loadsPerRow);
  }
  double cacheLeft = real(kCacheAndSharedBytes - plan.sharedBytes);
  if (schedule.gather)
    waiting =
        contend({waiting * std::ceil(warpsAtWork / 4) / warpsAtWork / 2,
                 kGatherStayClocks * linesInFlight * kLineBytes / cacheLeft});
  double relief = 1 + kIdleUnitShare * (1 - work.tiles / (rounds * units));
  bool paired = schedule.multicast != Factor::None;
  // A stage is filled, multiplied, and released only after the next one is.
  double lap =
      kRingLatencyClocks + loading + 2 * waiting + 2 * work.multiplyClocks;
  double step = kRingStepClocks + (paired ? kPairStepClocks : 0) +
                (schedule.gather ? kGatherStepClocks : 0) +
                contend({work.multiplyClocks, shared, waiting, loading,
                         lap / real(schedule.stages)});
  step += kLoadPowerClocks * loadedBytes + kReadPowerClocks * reads;
  double multiply = work.steps * step / relief,
         storing = ringStoreClocks(work, schedule, kernel.c, plan),
         store = kRingTileClocks + storing;
  double round = schedule.teams == 1
                     ? multiply + store
                     : contend({multiply + kStoreInterference * storing,
                                (multiply + store) / 2});
  if (schedule.queue)
    round = contend({round, kDrawClocks});
  double residualBytes = real(countResiduals(gemm)) * work.storeBytes;
  round = contend({round, kResidualLatencyClocks * residualBytes / cacheLeft});
  return (rounds - 1) * round + multiply + store + kRingStartClocks +
         (paired ? kPairStartClocks : 0) +
         (schedule.gather ? kGatherStartClocks : 0);
}
