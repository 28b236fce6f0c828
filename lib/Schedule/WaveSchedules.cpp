//===- WaveSchedules.cpp - Candidates whose threads copy ------------------===//

#include "Ranker.h"
#include "nn-mlir/Schedule/PackedGroups.h"

using namespace nnmlir;
using enum AxisRole;

/// On AMD, the products that a halo's padding adds are a certain cost, and the
/// loads that it saves only an estimated gain.
static constexpr double kMostHaloProducts = 1.1;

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

/// With each count of splits, and asynchronous copies where they are legal.
/// Those cannot transpose, which scalar instructions gain by.
void Ranker::addWaveVariants(Schedule schedule) {
  for (int64_t splits : splitCounts(schedule, {1, 2, 4})) {
    schedule.splits = splits;
    if (chip.vendor == Vendor::Nvidia || chip.loadsToShared) {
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

  int64_t leastK = instruction.usesMatrixCores() ? 64 : 32;
  int64_t taps =
      isWoven(chip, instruction) && groups == 1 ? sharedTaps(gemm) : 1;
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
      schedule.halo = taps;
      schedule.tileK *= taps;
      if (taps > 1 && countProducts(planner.applied(schedule)) <=
                          kMostHaloProducts * countProducts(gemm))
        addWaveVariants(schedule);
    }
}
