//===- RingVariants.cpp - How a ring's tile is loaded and stored ----------===//

#include "Ranker.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

/// Workgroups that take one tile each, of at least so many steps, drift apart
/// as those of a split reduction do.
static constexpr int64_t kLongSteps = 256;

/// A short reduction gains nothing from a deeper ring. It would draw a queue's
/// tiles too early, and take the cache that a residual's loads pass through.
static constexpr int64_t kShallowBytes = 128 * 1024;
/// With fewer tiles for each workgroup, a queue has little to even out. Nor
/// was it seen to gain with a halo and 16-bit results, where memory is seldom
/// the limit, or with `pin`, whose short tiles it deals too early.
static constexpr int64_t kFewestQueuedRounds = 6;
/// Where fewer workgroups share a tile, looking ahead was seen to gain nothing,
/// unless threads gather.
static constexpr int64_t kFewestAheadSharers = 4;

/// The steps of a halo are long, so a shorter one can have more stages.
int64_t nnmlir::leastStages(const Schedule &schedule) {
  return schedule.halo == 1 ? 2 : schedule.gather && schedule.teams > 1 ? 4 : 3;
}

namespace {
/// What a ring's operands ask for, whatever its store and its splits.
struct RingNeeds {
  int64_t stageBytes, residentBytes, steps, residuals, resultBytes;
  bool isOneRound;
  /// Those of all the buffers of store=sectors, or 0 if that is not on offer.
  int64_t sectorBytes = 0;
};
} // namespace

/// As many as fit beside the store's buffers, or fewer where more do harm.
static int64_t chooseStages(const Schedule &schedule, const RingNeeds &needs,
                            const Chip &chip) {
  // TMA overlaps the stores from two buffers, but a halo has more use for a
  // stage.
  int64_t buffers = schedule.store == StoreMethod::Direct ? 0
                    : schedule.store == StoreMethod::Tma && schedule.halo == 1
                        ? 2
                        : 1,
          storeBytes = schedule.fetch || schedule.store == StoreMethod::Planes
                           ? schedule.tileM * schedule.tileN * schedule.teams *
                                 needs.resultBytes
                       : schedule.store == StoreMethod::Sectors
                           ? needs.sectorBytes
                           : buffers * 16384;
  int64_t room = chip.sharedBytes - needs.residentBytes - storeBytes - 1024,
          stages = std::min<int64_t>(room / needs.stageBytes, 8);
  auto limit = [&](int64_t most) {
    stages = std::min(stages, std::max<int64_t>(most, 4));
  };
  if (schedule.splits > 1 || (needs.isOneRound && needs.steps >= kLongSteps))
    limit(kSplitBytesInFlight / needs.stageBytes);
  if (needs.steps <= (needs.residuals > schedule.fetch ? 8
                      : schedule.queue                 ? 4
                                                       : 0))
    limit((kShallowBytes - needs.residentBytes) / needs.stageBytes);
  if (schedule.queue)
    limit(2 * needs.steps);
  // What shared memory leaves is the cache that gathering threads need.
  return schedule.gather
             ? std::min<int64_t>(stages / schedule.teams * schedule.teams, 4)
             : stages;
}

/// Whether a tile's rows run along gemmN, and their pieces start within
/// sectors.
static bool sharesSectors(const View &c) {
  return innerStride(c, GemmN) == 1 &&
         (startWithinSectors(c, innerStride(c, GemmM)) ||
          vectorWidth(c, GemmN) * byteWidth(c.type) < kChunkBytes);
}

/// With store=sectors, a lane holds its own elements of an epilogue's tensors
/// beside its sums. It would load a residual a word at a time.
static bool suitsSectors(const Gemm &gemm, const Schedule &schedule,
                         const RingPlan &ring) {
  constexpr int64_t kStoreRegisters = 40, kWideRegisters = 16;
  int64_t columns = wgmmaColumns(schedule),
          registers = kStoreRegisters + ring.sums;
  if (!gemm.fused.empty() || byteWidth(gemm.c.type) > 2 ||
      schedule.indexBits > 32)
    registers += kWideRegisters;
  for (const View &view : gemm.fused)
    if (simplify(view).variesAlong(GemmN))
      registers += columns / 4;
  return countResiduals(gemm) == 0 && !schedule.fill && schedule.phases == 1 &&
         (ring.consumerRegisters == 0 || registers <= ring.consumerRegisters);
}

/// With each count of splits, and the best store that is legal. Which that is
/// is open where the result allows only narrow vectors. False if none can be.
bool Ranker::addRingStores(const Schedule &schedule) {
  Schedule least = schedule;
  least.indexBits = indexBitsFor(schedule);
  Result<const KernelPlan *> plan = planner.outline(least);
  if (!plan)
    return false;
  const auto &ring = std::get<RingPlan>((*plan)->details);
  RingNeeds needs{ring.stageBytes,
                  ring.residentBytes,
                  ceilDiv((*plan)->a.flatExtent(GemmK), schedule.tileK),
                  countResiduals(gemm),
                  byteWidth(gemm.c.type),
                  tileCount(planner.applied(schedule), schedule) <=
                      computeUnits};
  // One warpgroup is enough where gathering is the limit, but hides no store.
  if (ring.consumers == 1 && !(schedule.gather && needs.isOneRound))
    return false;
  bool narrow = vectorWidth((*plan)->c, storeSide((*plan)->c)) < 8;
  if (sharesSectors((*plan)->c) &&
      suitsSectors(planner.applied(least), least, ring))
    if (Result<SectorPlan> sectors =
            planSectors((*plan)->c, schedule.tileN / schedule.wavesN))
      needs.sectorBytes = ring.consumers * 4 * sectors->bufferBytes;
  auto addWith = [&](StoreMethod store, int64_t splits, bool fetch) {
    Schedule variant = schedule;
    variant.store = store;
    variant.splits = splits;
    variant.fetch = fetch;
    variant.stages = chooseStages(variant, needs, chip);
    if (variant.stages < leastStages(variant) || !add(variant))
      return false;
    if (variant.gather && variant.teams == 1 && variant.stages == 4) {
      --variant.stages;
      add(variant);
    }
    return true;
  };
  if (schedule.store == StoreMethod::Planes)
    return addWith(schedule.store, 1, /*fetch=*/false);
  if (needs.residuals > 0 && schedule.phases == 1)
    addWith(StoreMethod::Tma, 1, /*fetch=*/true);
  if (needs.sectorBytes > 0)
    addWith(StoreMethod::Sectors, 1, /*fetch=*/false);
  for (int64_t splits : schedule.taps > 1 ? splitCounts(schedule, {1, 2, 3})
                                          : splitCounts(schedule, {1, 2}))
    for (StoreMethod store :
         {StoreMethod::Tma, StoreMethod::Staged, StoreMethod::Direct})
      // Partial sums were seen to gain nothing from a staged store.
      if ((splits == 1 || store == StoreMethod::Direct) &&
          addWith(store, splits, /*fetch=*/false) && !narrow)
        break;
  return true;
}

/// Whether an operand's rows run along gemmK, and start within half lines of
/// the cache. Looking ahead at such rows was seen to lose up to a third.
static bool crossesLines(const View &view, AxisRole side) {
  constexpr int64_t kHalfLineBytes = 64;
  std::vector<size_t> own = view.movingAxesOf(side);
  return !own.empty() && view.typicalStride(view.axesOf(GemmK).back()) == 1 &&
         view.typicalStride(own.back()) %
                 (kHalfLineBytes / byteWidth(view.type)) !=
             0;
}

/// With each way to load an operand less often. One can stay only where a
/// workgroup has several tiles. That is the smaller, unless threads gather: the
/// larger then has a workgroup for each of its tiles, which gathers it once.
void Ranker::addRingVariants(Schedule schedule) {
  const Gemm &applied = planner.applied(schedule);
  Factor smaller = fastSide(applied, schedule) == GemmM ? Factor::A : Factor::B,
         larger = smaller == Factor::A ? Factor::B : Factor::A;
  int64_t rounds = ceilDiv(tileCount(applied, schedule), computeUnits),
          sharers = tilesAlong(applied, schedule, fastSide(applied, schedule));
  bool crosses = smaller == Factor::A ? crossesLines(applied.b, GemmN)
                                      : crossesLines(applied.a, GemmM);
  auto addLookingAhead = [&](Schedule early) {
    early.ahead = 1;
    if (early.gather ? early.resident != larger
                     : rounds > 1 && sharers >= kFewestAheadSharers &&
                           early.phases == 1 && !early.pin && !crosses)
      addRingStores(early);
  };
  for (Factor resident : {Factor::None, smaller, larger}) {
    if ((resident != Factor::None && rounds == 1) ||
        (resident == larger && (!schedule.gather || sharers == 1)))
      continue;
    schedule.resident = resident;
    if (!addRingStores(schedule))
      continue;
    addLookingAhead(schedule);
    if (limits.singleKernel)
      continue;
    for (Factor multicast : {Factor::A, Factor::B}) {
      Schedule paired = schedule;
      paired.multicast = multicast;
      if (addRingStores(paired) && paired.gather)
        addLookingAhead(paired);
    }
    Schedule queued = schedule;
    queued.queue = 1;
    if (rounds >= kFewestQueuedRounds && !schedule.pin &&
        (schedule.halo == 1 || byteWidth(gemm.c.type) > 2) &&
        addRingStores(queued))
      addLookingAhead(queued);
  }
}

/// Through registers, and by cp.async if an operand allows it.
void Ranker::addRingLoads(Schedule schedule) {
  addRingVariants(schedule);
  if (!schedule.gather || schedule.halo > 1)
    return;
  schedule.async = 1;
  addRingVariants(schedule);
}
