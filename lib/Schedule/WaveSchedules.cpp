//===- WaveSchedules.cpp - Candidates whose threads copy ------------------===//

#include "Ranker.h"
#include "nn-mlir/Schedule/PackedGroups.h"
#include "nn-mlir/Schedule/Phases.h"
#include "nn-mlir/Schedule/Tail.h"

#include <numeric>

using namespace nnmlir;
using enum AxisRole;

/// On AMD, the products that a halo's padding adds are a certain cost, and the
/// loads that it saves only an estimated gain. In NCHW, it saves many more.
static constexpr double kMostHaloProducts = 1.1, kMostPlaneHaloProducts = 1.2;
/// The same holds of the products that overlapping strips add.
static constexpr double kMostStripProducts = 1.15;

/// 1, and the most groups that fit one or two of the instruction's sides. A
/// depthwise filter would be nearly all zeros, and has the direct kernel.
std::set<int64_t> Ranker::packSizes(const Instruction &instruction) const {
  std::set<int64_t> sizes = {1};
  int64_t side = shorterSide(gemm);
  if (!instruction.usesMatrixCores() || side == 1 || side >= instruction.m ||
      gemm.a.flatExtent(Batch) == 1)
    return sizes;
  for (int64_t rows : {instruction.m, 2 * instruction.m}) {
    int64_t count = rows / side;
    while (count > 1 && !checkPackable(gemm, count))
      --count;
    sizes.insert(count);
  }
  return sizes;
}

static double countProducts(const Gemm &gemm) {
  double count = 1;
  for (AxisRole role : {GemmM, GemmN, GemmK})
    count *= static_cast<double>(gemm.a.flatExtent(role));
  return count;
}

/// Whether a side of 96 rows leaves a part of its last tile empty. Such a tile
/// is for extents that it divides: to fill the last round of any other problem,
/// it would move more bytes in every round than a larger tile or a tail.
static bool isOddAndInexact(const Gemm &gemm, const Schedule &schedule) {
  auto fails = [&](int64_t rows, AxisRole role) {
    return rows < 128 && !isPowerOfTwo(rows) &&
           gemm.a.flatExtent(role) % rows != 0;
  };
  return fails(schedule.tileM, schedule.swap ? GemmN : GemmM) ||
         fails(schedule.tileN, schedule.swap ? GemmM : GemmN);
}

/// Whether the filter's channels are not yet innermost.
static bool gainsByPacking(const Gemm &gemm) {
  Result<size_t> filter = packedOperand(gemm);
  return filter && (!std::ranges::is_sorted(gatherAxisOrder(gemm)) ||
                    innerStride(simplify(*gemm.views()[*filter]), GemmK) > 1);
}

/// The ways in which a step can load less of the image, as the fields `pack`,
/// `halo` and `phases`.
static std::vector<Schedule> listSharings(const Gemm &gemm, bool mayPack) {
  std::vector<Schedule> sharings;
  for (bool pack : {false, true}) {
    if (pack && !(mayPack && gainsByPacking(gemm)))
      continue;
    if (pack)
      sharings.push_back({.pack = 1});
    if (std::vector<int64_t> sizes = haloSizes(gemm); !sizes.empty())
      sharings.push_back({.pack = pack, .halo = sizes[0]});
    if (std::optional<PhaseCounts> counts = countPhases(gemm);
        counts && counts->halo <= kMaxHalo)
      sharings.push_back(
          {.pack = pack, .halo = counts->halo, .phases = counts->phases});
  }
  return sharings;
}

/// The two longest strips that are longer than `least`, and waste little.
static std::vector<int64_t> stripLengths(const View &a, const View &b,
                                         int64_t least) {
  int64_t line = sharedLine(a, b), bytes = byteWidth(a.type);
  std::vector<int64_t> lengths;
  for (int64_t length = kChunkBytes / bytes;
       length > least && length * bytes >= 4 && lengths.size() < 2; length /= 2)
    if (length <= line && static_cast<double>(ceilDiv(line, length) * length) <=
                              kMostStripProducts * static_cast<double>(line))
      lengths.push_back(length);
  return lengths;
}

/// Those for operands that both lie along gemmK, in place of shorter loads.
static std::vector<int64_t> loneStripLengths(const Gemm &gemm) {
  View a = simplify(gemm.a), b = simplify(gemm.b);
  if (innerStride(a, GemmK) > innerStride(a, GemmM) ||
      innerStride(b, GemmK) > innerStride(b, GemmN))
    return {};
  return stripLengths(a, b,
                      std::min(vectorWidth(a, GemmK), vectorWidth(b, GemmK)));
}

/// With each count of splits, and asynchronous copies where they are legal.
/// Those cannot transpose, which scalar instructions gain by.
void Ranker::addWaveVariants(Schedule schedule) {
  for (int64_t splits : splitCounts(schedule, {1, 2, 4})) {
    schedule.splits = splits;
    if (chip.vendor == Vendor::Nvidia ||
        (chip.loadsToShared && schedule.strip == 1)) {
      Schedule async = schedule;
      async.copy = CopyMethod::Async;
      async.stages = schedule.tileK * byteWidth(gemm.a.type) >= 128 ? 3 : 4;
      if (add(std::move(async)) &&
          chip.findInstruction(schedule.instruction)->usesMatrixCores())
        continue;
    }
    add(schedule);
  }
}

/// With phases, also the tile that has as many pixels as the schedule's.
void Ranker::addSharing(Schedule schedule, const Schedule &sharing,
                        double mostProducts) {
  schedule.pack = sharing.pack;
  schedule.halo = sharing.halo;
  schedule.phases = sharing.phases;
  schedule.tileK *= schedule.halo;
  if (schedule.phases > 1)
    schedule.fill = 0;
  // The products that tie one phase to another are left out.
  if (schedule.tileK > kMaxTile ||
      countProducts(planner.applied(schedule)) >
          mostProducts * static_cast<double>(schedule.phases * schedule.phases))
    return;
  addWaveVariants(schedule);
  int64_t &pixels = schedule.swap ? schedule.tileN : schedule.tileM;
  if (schedule.phases > 1 &&
      (schedule.swap ? schedule.tileM : schedule.tileN) <= 32) {
    pixels *= schedule.phases;
    addWaveVariants(schedule);
  }
}

void Ranker::addStripShapes(const Instruction &instruction, bool swap) {
  Gemm ordered = prepareOperands(gemm, {.gather = 1});
  int64_t taps = fanTaps(ordered);
  if (taps == 1 || taps > kMaxHalo)
    return;
  View a = simplify(ordered.a), b = simplify(ordered.b);
  std::vector<int64_t> lengths =
      stripLengths(a, b, std::gcd(sharedLine(a, b), kChunkBytes));
  lengths.insert(lengths.begin(), 1);
  for (int64_t channels : {128, 64, 32, 16})
    for (auto [filters, waves] :
         {std::pair(256, 4), {128, 4}, {128, 2}, {64, 2}, {64, 1}, {32, 1}})
      for (int64_t rowBytes : {128, 64}) {
        TileShape shape{filters, taps * channels, waves,
                        std::min<int64_t>(channels / 16, waves == 1 ? 4 : 2)};
        if (swap)
          shape = {shape.n, shape.m, shape.wavesN, shape.wavesM};
        Schedule schedule = start(instruction, shape, rowBytes, swap);
        schedule.taps = taps;
        if (taps * channels > kMaxTile ||
            overhangs(gemm, schedule, {32, 32, 1, 1}, schedule.tileK))
          continue;
        for (int64_t length : lengths) {
          schedule.strip = length;
          addWaveVariants(schedule);
        }
      }
}

void Ranker::addWaveSchedules(const Instruction &instruction, int64_t groups) {
  static constexpr std::array<TileShape, 32> kShapes = {{
      {128, 128, 2, 2}, {128, 128, 2, 4}, {256, 64, 4, 1},  {256, 64, 4, 2},
      {64, 256, 1, 4},  {128, 64, 2, 2},  {64, 128, 2, 2},  {128, 64, 4, 2},
      {64, 64, 2, 2},   {128, 32, 4, 1},  {32, 128, 1, 4},  {64, 32, 2, 2},
      {32, 64, 2, 2},   {32, 32, 2, 2},   {128, 16, 4, 1},  {16, 128, 1, 4},
      {64, 16, 4, 1},   {16, 16, 1, 2},   {16, 16, 1, 1},   {256, 256, 2, 4},
      {256, 128, 2, 2}, {128, 256, 2, 2}, {256, 128, 4, 2}, {128, 256, 2, 4},
      {256, 192, 4, 2}, {192, 256, 2, 4}, {128, 192, 2, 2}, {192, 128, 2, 2},
      {128, 96, 2, 2},  {96, 128, 2, 2},  {256, 96, 2, 2},  {96, 256, 2, 2},
  }};
  // A lane of a matrix core holds more sums along m than along n, and so can
  // store wider vectors; a lone element is best stored from n.
  std::optional<Gemm> own;
  const Gemm &packed =
      groups > 1 ? own.emplace(packGroups(gemm, groups)) : gemm;
  View c = simplify(packed.c);
  AxisRole side = storeSide(c);
  bool alongM = instruction.c.columnOfSlot.mask() == 0 &&
                instruction.usesMatrixCores() && vectorWidth(c, side) > 1;
  bool swap = side != (alongM ? GemmM : GemmN);
  // A halo leaves the pixels in order, and on gfx11 a lane then has no
  // neighbours along m.
  bool haloTurns =
      side == GemmM && !swap && instruction.c.rowOfLane.mask() % 2 != 0;

  int64_t leastK = instruction.usesMatrixCores() ? 64 : 32;
  std::vector<Schedule> sharings;
  std::vector<int64_t> strips;
  if (isWoven(chip, instruction) && groups == 1) {
    sharings = listSharings(gemm, limits.allowsPack());
    strips = loneStripLengths(gemm);
  }
  double mostProducts =
      countProducts(gemm) *
      (side == GemmM ? kMostPlaneHaloProducts : kMostHaloProducts);
  for (TileShape shape : kShapes)
    for (int64_t rowBytes : {128, 64, 32}) {
      if (isDone())
        return;
      if (!isWoven(chip, instruction) &&
          (shape.m * shape.n > int64_t{128} * 128 ||
           !isPowerOfTwo(shape.m * shape.n)))
        continue;
      Schedule schedule = start(instruction, shape, rowBytes, swap);
      schedule.groups = groups;
      if (isOddAndInexact(packed, schedule) ||
          overhangs(packed, schedule, {16, 16, 1, 1},
                    leastK / byteWidth(gemm.a.type)))
        continue;
      addWaveVariants(schedule);
      if (groups == 1)
        for (const Schedule &pinned : pinnedVariants(schedule))
          addWaveVariants(pinned);
      Schedule turned = mirrored(schedule);
      turned.swap = !swap;
      for (const Schedule &sharing : sharings)
        addSharing(sharing.halo > 1 && haloTurns ? turned : schedule, sharing,
                   mostProducts);
      for (int64_t length : strips) {
        schedule.strip = length;
        addWaveVariants(schedule);
      }
    }
  if (isWoven(chip, instruction) && groups == 1)
    addStripShapes(instruction, swap);
}
