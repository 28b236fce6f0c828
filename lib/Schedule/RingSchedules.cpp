//===- RingSchedules.cpp - Candidates with TMA and wgmma ------------------===//

#include "Ranker.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>
#include <numeric>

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
/// Each tap of a halo has code of its own, and no more than these were timed.
static constexpr int64_t kMostHaloTaps = 25;
/// Where fewer workgroups share a tile, looking ahead was seen to gain nothing,
/// unless threads gather.
static constexpr int64_t kFewestAheadSharers = 4;

/// The steps of a halo are long, so a shorter one can have more stages.
static int64_t leastStages(const Schedule &schedule) {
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

void Ranker::addFanShapes(const Instruction &instruction) {
  int64_t taps = fanTaps(prepareOperands(gemm, {.gather = 1}));
  if (taps == 1 || byteWidth(gemm.b.type) != 2)
    return;
  for (int64_t rows : {64, 128})
    for (int64_t channels : {64, 32})
      for (bool swap : {false, true}) {
        TileShape shape = swap ? TileShape{taps * channels, rows, 1, rows / 64}
                               : TileShape{rows, taps * channels, rows / 64, 1};
        Schedule schedule = start(instruction, shape, 128, swap);
        schedule.copy = CopyMethod::Tma;
        schedule.gather = 1;
        schedule.taps = taps;
        addRingLoads(schedule);
      }
}

/// The two steps whose runs are the longest, and so load the least margin.
static std::vector<int64_t> shiftedSteps(int64_t line) {
  std::vector<int64_t> steps = {64, 80, 96, 48, 112, 128};
  auto runOf = [&](int64_t step) {
    return std::min<int64_t>(std::gcd(line, step), 16);
  };
  std::ranges::stable_sort(steps, std::greater(), runOf);
  steps.resize(2);
  std::erase_if(steps, [&](int64_t step) { return runOf(step) == 1; });
  return steps;
}

void Ranker::addShiftShapes(const Instruction &instruction) {
  Gemm prepared = prepareOperands(gemm, {.taps = 2});
  int64_t taps = fanTaps(prepared);
  if (taps == 1 || taps > kMaxHalo || byteWidth(gemm.b.type) != 2 ||
      prepared.b.typicalStride(prepared.b.axesOf(GemmN).back()) != 1)
    return;
  auto extentOf = [&](AxisRole role) {
    return prepared.axes()[prepared.b.movingAxesOf(role).back()].extent.typical;
  };
  int64_t span = taps * boxWidthFor(extentOf(GemmN));
  if (span > kMaxBoxRows)
    span = taps * kNarrowBox;
  auto addShape = [&](int64_t rows, int64_t columns, bool swap) {
    for (auto [m, n, teams] :
         {std::tuple(2, 1, 1), {1, 2, 1}, {3, 1, 1}, {1, 3, 1}, {1, 1, 2}})
      for (int64_t step : shiftedSteps(extentOf(GemmK))) {
        Schedule schedule = start(
            instruction, {rows * m, columns * n, m, n, teams}, 2 * step, swap);
        schedule.copy = CopyMethod::Tma;
        schedule.taps = taps;
        if (std::max(schedule.tileM, schedule.tileN) <= kMaxTile &&
            !overhangs(gemm, schedule, {rows, columns, 1, 1}, schedule.tileK))
          addRingVariants(schedule);
      }
  };
  for (int64_t filters : {64, 128})
    addShape(filters, span, /*swap=*/false);
  for (int64_t filters : {32, 64, 96, 128})
    addShape(taps * 64, filters, /*swap=*/true);
}

/// With as many planes as the registers hold, and with half of that.
void Ranker::addPlaneShapes(const Instruction &instruction, bool gather,
                            bool pack) {
  Result<int64_t> plane = planeOf(simplify(swapOperands(gemm).c));
  if (!plane || *plane % 8 == 0 || countResiduals(gemm) > 0)
    return;
  for (TileShape shape :
       {TileShape{128, 200, 2, 1}, TileShape{256, 128, 2, 1},
        TileShape{128, 128, 2, 1}, TileShape{64, 128, 1, 1, 2},
        TileShape{64, 200, 1, 1, 2}}) {
    shape.n = shape.n / *plane * *plane;
    Schedule schedule = start(instruction, shape, 128, /*swap=*/true);
    schedule.copy = CopyMethod::Tma;
    schedule.store = StoreMethod::Planes;
    schedule.gather = gather;
    schedule.pack = pack;
    if (shape.n > 0)
      addRingLoads(schedule);
  }
}

/// Whether padding for TMA adds a quarter or more to a side.
static bool wastesMuch(const Gemm &gemm, const Gemm &padded) {
  return std::ranges::any_of(
      std::array{GemmM, GemmN, GemmK}, [&](AxisRole role) {
        return padded.a.flatExtent(role) / 5 >= gemm.a.flatExtent(role) / 4;
      });
}

/// Whether TMA alone has given schedules since there were so many, and pads
/// little.
bool Ranker::suitsTma(size_t foundBefore) {
  Schedule plain{.tileK = 32 / byteWidth(gemm.a.type), .copy = CopyMethod::Tma};
  return found.size() > foundBefore &&
         !wastesMuch(gemm, planner.applied(plain));
}

void Ranker::addWidenedSchedules(const Instruction &instruction) {
  if (!limits.allowsPack() || !packedOperand(gemm, {.pack = 2}))
    return;
  size_t before = found.size();
  addRingShapes(instruction, /*gather=*/false, /*pack=*/2);
  if (!suitsTma(before))
    addRingShapes(instruction, /*gather=*/true, /*pack=*/2);
}

/// Threads gather, and the filter is packed, only where TMA needs the help.
void Ranker::addRingSchedules(const Instruction &instruction) {
  size_t before = found.size();
  addRingShapes(instruction, /*gather=*/false, /*pack=*/false);
  bool needsNoHelp = suitsTma(before);
  addShiftShapes(instruction);
  if (needsNoHelp)
    return;
  addRingShapes(instruction, /*gather=*/true, /*pack=*/false);
  addFanShapes(instruction);
  addWindowShapes(instruction);
  bool mayPack = limits.allowsPack() && packedOperand(gemm);
  if (mayPack)
    for (bool gather : {false, true})
      addRingShapes(instruction, gather, /*pack=*/true);
  before = found.size();
  addPickShapes(instruction, /*pack=*/false);
  if (mayPack && found.size() == before)
    addPickShapes(instruction, /*pack=*/true);
}

/// Whether a halo's step leaves room for its stages, with no resident operand.
static bool leavesRoom(const Schedule &schedule, int64_t bytes,
                       const Chip &chip) {
  constexpr int64_t kStoreBytes = 24576;
  int64_t rows = schedule.swap
                     ? schedule.halo * schedule.tileM + schedule.tileN
                     : schedule.tileM + schedule.halo * schedule.tileN;
  return leastStages(schedule) * rows * schedule.tapK() * bytes <=
         chip.sharedBytes - kStoreBytes;
}

void Ranker::addRingShapes(const Instruction &instruction, bool gather,
                           int64_t pack) {
  static constexpr std::array<TileShape, 23> kShapes = {{
      {128, 128, 1, 1, 2}, {256, 64, 1, 1, 2},  {128, 64, 1, 1, 2},
      {64, 256, 1, 1, 2},  {64, 192, 1, 1, 2},  {64, 128, 1, 1, 2},
      {64, 64, 1, 1, 2},   {128, 192, 1, 1, 2}, {128, 160, 1, 1, 2},
      {128, 96, 1, 1, 2},  {256, 32, 1, 1, 2},  {64, 32, 1, 1, 2},
      {256, 16, 1, 1, 2},  {128, 256, 2, 1},    {256, 128, 2, 1},
      {256, 192, 2, 1},    {128, 192, 2, 1},    {128, 128, 2, 1},
      {64, 384, 1, 2},     {128, 160, 2, 1},    {128, 256, 1, 2},
      {320, 64, 1, 1},     {256, 160, 2, 1},
  }};
  bool widens = Schedule{.pack = pack}.widens();
  std::vector<TileShape> shapes(kShapes.begin(), kShapes.end());
  // A warpgroup that widens waits at each step, so a third has work to do.
  if (widens)
    shapes.insert(shapes.end(), {{192, 192, 3, 1},
                                 {192, 128, 3, 1},
                                 {384, 64, 3, 1},
                                 {192, 64, 3, 1},
                                 {256, 64, 2, 1},
                                 {128, 64, 2, 1},
                                 {384, 32, 3, 1},
                                 {192, 32, 3, 1}});
  // Pad the innermost axis of the reduction as little as a short step allows.
  Gemm prepared = prepareOperands(gemm, {.gather = gather});
  int64_t inner =
      prepared.axes()[prepared.a.axesOf(GemmK).back()].extent.typical;
  int64_t bytes = byteWidth(gemm.a.type);
  std::vector<int64_t> halos = haloSizes(gemm);
  std::erase_if(halos, [](int64_t taps) { return taps > kMostHaloTaps; });
  halos.insert(halos.begin(), 1);
  for (bool swap : {false, true})
    for (TileShape shape : shapes)
      for (int64_t taps : halos) {
        // A short one may be folded into the others.
        int64_t length = gemm.a.flatExtent(GemmK) / taps,
                innerBytes = (gather && inner < 12 ? length : inner) * bytes;
        bool tooLong = true;
        for (int64_t rowBytes : {128, 64, 32}) {
          Schedule schedule = start(instruction, shape, taps * rowBytes, swap);
          if ((widens && (swap || rowBytes == 128)) ||
              (!tooLong && ceilDiv(innerBytes, rowBytes) % 2 == 0) ||
              overhangs(gemm, schedule, {64, 64, 1, 1}, schedule.tileK) ||
              (taps > 1 && rowBytes > 32 && rowBytes >= 2 * innerBytes))
            continue;
          schedule.copy = CopyMethod::Tma;
          schedule.gather = gather;
          schedule.pack = pack;
          schedule.halo = taps;
          tooLong = taps > 1 && !leavesRoom(schedule, widens ? 2 : bytes, chip);
          if (schedule.tileK <= kMaxTile)
            addRingLoads(schedule);
          if (taps == 1 && !gather)
            for (const Schedule &pinned : pinnedVariants(schedule))
              addRingLoads(pinned);
        }
      }
  if (widens)
    return;
  addPlaneShapes(instruction, gather, pack);
  addPhaseShapes(instruction, gather, pack);
}
