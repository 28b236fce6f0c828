//===- RingSchedules.cpp - Candidates with TMA and wgmma ------------------===//

#include "Ranker.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

/// Each tap of a halo has code of its own, and no more than these were timed.
static constexpr int64_t kMostHaloTaps = 25;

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

static std::vector<TileShape> ringShapes(bool gather, bool widens) {
  std::vector<TileShape> shapes = {
      {128, 128, 1, 1, 2}, {256, 64, 1, 1, 2},  {128, 64, 1, 1, 2},
      {64, 256, 1, 1, 2},  {64, 192, 1, 1, 2},  {64, 128, 1, 1, 2},
      {64, 64, 1, 1, 2},   {128, 192, 1, 1, 2}, {128, 160, 1, 1, 2},
      {128, 96, 1, 1, 2},  {256, 32, 1, 1, 2},  {64, 32, 1, 1, 2},
      {256, 16, 1, 1, 2},  {128, 256, 2, 1},    {256, 128, 2, 1},
      {256, 192, 2, 1},    {128, 192, 2, 1},    {128, 128, 2, 1},
      {64, 384, 1, 2},     {128, 160, 2, 1},    {128, 256, 1, 2},
      {320, 64, 1, 1},     {256, 160, 2, 1},
  };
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
  // These fit more layers closely, but gained nothing where threads gather.
  else if (!gather)
    shapes.insert(shapes.end(), {{64, 96, 1, 1, 2},
                                 {64, 160, 1, 1, 2},
                                 {64, 224, 1, 1, 2},
                                 {128, 32, 1, 1, 2},
                                 {192, 96, 3, 1},
                                 {128, 224, 2, 1}});
  return shapes;
}

/// Whether a tile's last columns, past a multiple of 64, would all be spare.
static bool hasSpareColumns(const Gemm &gemm, const Schedule &schedule) {
  return schedule.tileN % 64 != 0 &&
         schedule.tileN / 64 * 64 >=
             gemm.a.flatExtent(schedule.swap ? GemmM : GemmN);
}

void Ranker::addRingShapes(const Instruction &instruction, bool gather,
                           int64_t pack) {
  bool widens = Schedule{.pack = pack}.widens();
  // Pad the innermost axis of the reduction as little as a short step allows.
  Gemm prepared = prepareOperands(gemm, {.gather = gather});
  int64_t inner =
      prepared.axes()[prepared.a.axesOf(GemmK).back()].extent.typical;
  int64_t bytes = byteWidth(gemm.a.type);
  std::vector<int64_t> halos = haloSizes(gemm);
  std::erase_if(halos, [](int64_t taps) { return taps > kMostHaloTaps; });
  halos.insert(halos.begin(), 1);
  for (bool swap : {false, true})
    for (TileShape shape : ringShapes(gather, widens))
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
              hasSpareColumns(gemm, schedule) ||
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
