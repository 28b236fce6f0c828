//===- StackPlan.cpp - Depthwise layers on stacks of planes ---------------===//

#include "nn-mlir/Schedule/StackPlan.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>

using namespace nnmlir;

static constexpr int64_t kMostThreads = 1024, kMostResidentThreads = 2048;
/// Each is an instruction in straight code.
static constexpr int64_t kMostProducts = 768, kMostCopies = 64;
/// What a thread needs beside its loads, sums and factors.
static constexpr int64_t kSpareRegisters = 36, kOneTileRegisters = 16,
                         kMostRegisters = 200;

/// Nothing unless each image is whole chunks of dense planes.
static std::optional<Stack> findStack(const View &view,
                                      const DepthwiseShape &shape) {
  auto dimOf = [&](size_t side) -> const ViewDim & {
    return *view.soleDim(shape.sides[side].axis);
  };
  int64_t run = 1;
  for (size_t side : {kColumns, kRows, kChannels}) {
    const ViewDim &dim = dimOf(side);
    if (!dim.extent.isStatic() || (dim.extent != 1 && dim.stride != run) ||
        !view.axes[shape.sides[side].axis].extent.isStatic())
      return std::nullopt;
    run = saturatingMul(run, dim.extent.factor);
  }
  constexpr int64_t kPerChunk = kChunkBytes / kPlanarBytes;
  if (view.alignmentBytes % kChunkBytes != 0 || run % kPerChunk != 0 ||
      (dimOf(kImages).extent != 1 &&
       dimOf(kImages).stride.factor % kPerChunk != 0))
    return std::nullopt;
  return Stack{dimOf(kChannels).extent.factor, dimOf(kRows).extent.factor,
               dimOf(kColumns).extent.factor};
}

static void measureRun(const StackPlan &plan, bool isImage, Stack &stack) {
  const TileSide &rows = plan.sides[kRows];
  int64_t common = stack.planeBytes();
  if (rows.isWhole) {
    common = stack.runBytes =
        saturatingMul(plan.sides[kChannels].size, stack.planeBytes());
  } else {
    stack.firstLine = isImage ? rows.lowest : 0;
    stack.scale = isImage ? rows.stride : 1;
    stack.runBytes = saturatingMul((rows.size - 1) * stack.scale +
                                       (isImage ? rows.span() : 1),
                                   stack.lineBytes());
    for (int64_t lines : {stack.firstLine, rows.size * stack.scale})
      common = std::gcd(common, lines * (stack.lineBytes() % kChunkBytes));
  }
  stack.alignmentBytes =
      std::gcd(std::gcd(common, stack.runBytes), kChunkBytes);
  stack.chunks =
      ceilDiv(stack.runBytes - stack.alignmentBytes, kChunkBytes) + 1;
}

/// The smallest team has a lane for each element of a run's ragged ends.
static void dealRuns(const StackPlan &plan, const Chip &chip, Stack &stack) {
  int64_t fewest = INT64_MAX;
  for (int64_t lanes = chip.waveSize; lanes >= kChunkBytes; lanes /= 2) {
    int64_t turns = ceilDiv(plan.sides[kImages].size, plan.threads / lanes);
    if (int64_t copies = turns * ceilDiv(stack.chunks, lanes);
        copies < fewest) {
      fewest = copies;
      stack.lanes = lanes;
      stack.turns = turns;
    }
  }
}

/// The images that shared memory serves at once share out its banks.
static void padRuns(const BitMap &imageOfLane, const Chip &chip, Stack &stack) {
  std::set<int64_t> images;
  for (int64_t lane = 0; lane < chip.banks.bytes / 4; ++lane)
    images.insert(imageOfLane(lane));
  int64_t share = chip.banks.bytes / std::ssize(images);
  stack.pitchBytes = stack.chunks * kChunkBytes;
  if (images.size() > 1)
    stack.pitchBytes = (ceilDiv(stack.pitchBytes, share) | 1) * share;
}

static void cutStrips(const Instruction &instruction, int64_t width,
                      StackPlan &plan) {
  const TileSide &line = plan.sides[kColumns];
  plan.width = std::min(width, line.size);
  plan.strips = ceilDiv(line.size, plan.width);
  plan.window = 1;
  for (int64_t first = 0; first < line.size; first += plan.width) {
    int64_t last = std::min(first + plan.width, line.size) - 1,
            begin = std::max<int64_t>(first * line.stride + line.lowest, 0),
            end = std::min(last * line.stride + line.lowest + line.span(),
                           plan.imageStack.columns);
    plan.window = std::max(plan.window, end - begin);
  }
  plan.steps =
      ceilDiv(plan.window, plan.reduces() ? instruction.m : instruction.k);
}

static void countWork(const Instruction &instruction, StackPlan &plan) {
  const TileSide &rows = plan.sides[kRows];
  std::set<int64_t> lines;
  for (int64_t row = 0; row < rows.size; ++row)
    for (int64_t rank = 0; rank < rows.taps; ++rank)
      if (int64_t line = plan.lineOf(row, rank) + rows.lowest;
          !rows.isWhole || (line >= 0 && line < plan.imageStack.lines)) {
        lines.insert(line);
        plan.products += plan.steps;
      }
  const Fragment &image = instruction.a;
  // Lanes take `abreast` columns at a time, each of `images` images.
  const BitMap &columnOfLane =
      plan.reduces() ? image.rowOfLane : image.columnOfLane;
  const BitMap &imageOfSlot =
      plan.reduces() ? image.columnOfSlot : image.rowOfSlot;
  int64_t slots = image.rowOfSlot.size(),
          abreast = std::ssize(columnOfLane.distinctImages()),
          images = std::ssize(imageOfSlot.distinctImages()),
          other = instruction.b.rowOfSlot.size(),
          sums = instruction.c.rowOfSlot.size();
  plan.accesses = std::ssize(lines) * ceilDiv(plan.window, abreast) * images +
                  rows.size * (plan.reduces() ? other : sums);
  // The lines of a window, and of the next row's as they arrive.
  plan.registers =
      plan.steps * ((rows.span() + 2 * rows.stride) * slots / 2 +
                    rows.taps * (plan.reduces() ? sums : other / 2)) +
      2 * (plan.reduces() ? other : sums);
}

static void layOut(const Schedule &schedule, const Chip &chip,
                   const Instruction &instruction, StackPlan &plan) {
  const auto &[channels, images, rows, columns] = plan.sides;
  Stack &image = plan.imageStack, &pixels = plan.pixelStack;
  BitMap imageOfLane = plan.reduces() ? instruction.a.columnOfLane.ranks()
                                      : instruction.a.rowOfLane;
  padRuns(imageOfLane, chip, image);
  padRuns(imageOfLane, chip, pixels);
  int64_t pixelBytes = images.size * pixels.pitchBytes;
  plan.buffers = plan.hasOneTile ? 1 : schedule.stages - 1;
  plan.bufferBytes = images.size * image.pitchBytes;
  if (plan.reduces()) {
    pixels.offsetBytes = plan.bufferBytes;
    plan.bufferBytes += pixelBytes;
    // In the end, the diagonals take the place of the buffers.
    plan.sharedBytes = std::max(plan.buffers * plan.bufferBytes,
                                channels.size * plan.taps() * columns.size * 4);
  } else {
    pixels.offsetBytes = plan.buffers * plan.bufferBytes;
    plan.sharedBytes = pixels.offsetBytes + pixelBytes;
  }
}

Result<StackPlan> nnmlir::planStacks(const View &a, const View &b,
                                     const View &c, const Schedule &schedule,
                                     const Chip &chip,
                                     const Instruction &instruction) {
  if (!instruction.usesMatrixCores() || instruction.a.columnOfLane.mask() == 0)
    return refused("stacks need a matrix instruction that one wave issues, and "
                   "whose lanes share out each row");
  if (chip.vendor == Vendor::Amd && schedule.stages != 2)
    return refused("expected stacks on AMD to have 2 stages");
  if (schedule.stack > instruction.n)
    return refused("expected 'stack' (", schedule.stack, ") to be at most ",
                   instruction.n, " with ", instruction.name);
  Result<DepthwiseShape> shape = findDepthwiseTile(a, b, c, schedule);
  NN_TRY(shape);
  StackPlan plan{{*shape}};
  auto &[channels, images, rows, columns] = plan.sides;
  std::array views = {&a, &b, &c};
  std::optional<Stack> image = findStack(*views[plan.image], plan),
                       pixels = findStack(*views[plan.pixels], plan);
  if (!image || !pixels || a.axes[rows.axis].extent != pixels->lines ||
      a.axes[columns.axis].extent != pixels->columns)
    return refused("stacks need dense planes of a static size, in images that "
                   "are aligned multiples of ",
                   kChunkBytes, " bytes");
  if (!columns.isWhole || (!rows.isWhole && channels.size > 1))
    return refused("expected the block of stacks to take whole planes, or "
                   "whole lines of one channel");
  plan.depth = plan.reduces() ? instruction.k : instruction.m;
  if (!images.isWhole && images.size % plan.depth != 0)
    return refused("expected the block of stacks to take all the images, or a "
                   "multiple of ",
                   plan.depth);
  images.size = ceilDiv(images.size, plan.depth) * plan.depth;
  plan.turns = plan.countTiles(a, {kImages, kRows});
  plan.hasOneTile = a.axes[images.axis].extent.isStatic() &&
                    plan.turns == schedule.parts * schedule.splits;
  plan.imageStack = *image;
  plan.pixelStack = *pixels;
  measureRun(plan, /*isImage=*/true, plan.imageStack);
  measureRun(plan, /*isImage=*/false, plan.pixelStack);
  cutStrips(instruction, schedule.stack, plan);
  plan.threads = plan.waves() * chip.waveSize;
  if (plan.threads > kMostThreads)
    return refused("the block would need ", plan.threads,
                   " threads, but a workgroup has at most ", kMostThreads);

  dealRuns(plan, chip, plan.imageStack);
  dealRuns(plan, chip, plan.pixelStack);
  if (std::max(plan.imageStack.copies(), plan.pixelStack.copies()) >
      kMostCopies)
    return refused("expected a thread to copy at most ", kMostCopies,
                   " vectors of a tile");
  countWork(instruction, plan);
  if (plan.products > kMostProducts)
    return refused("expected stacks of at most ", kMostProducts, " products");
  plan.registers += (plan.hasOneTile ? kOneTileRegisters : kSpareRegisters) *
                    schedule.indexBits / 32;
  // On AMD, the next tile waits in registers.
  if (chip.vendor == Vendor::Amd)
    plan.registers += 5 * (plan.imageStack.copies() +
                           (plan.reduces() ? plan.pixelStack.copies() : 0));
  int64_t room = wavesThatFit(chip, plan.registers);
  if (plan.registers > kMostRegisters || plan.waves() > room)
    return refused("a thread would need about ", plan.registers,
                   " registers, and spill");
  layOut(schedule, chip, instruction, plan);
  plan.resident = plan.countResident(
      chip, std::min(room * chip.waveSize, kMostResidentThreads));
  return plan;
}
