//===- BandTaps.cpp - A weight gradient by bands --------------------------===//
//
// A wave has a product for each of its channels and each tap along a line. The
// element (m, n) of that adds up line m of the image times line n of the
// result's gradient, which meet at the tap m - n * stride.
//
//===----------------------------------------------------------------------===//

#include "BandKernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace nnmlir;

namespace {
class BandTaps {
public:
  explicit BandTaps(BandKernel &bands)
      : bands(bands), kernel(bands.kernel), b(bands.b), plan(bands.plan),
        instruction(bands.instruction), rows(plan.sides[kRows]),
        columns(plan.sides[kColumns]) {}
  void emit();

private:
  /// The lines of the image and of the gradient that meet in a slot.
  std::pair<Int, Int> linesOf(int64_t slot) const {
    const Fragment &sums = instruction.c;
    return {kernel.ofThread(sums.rowOfLane) + sums.rowOfSlot(slot),
            kernel.ofThread(sums.columnOfLane) + sums.columnOfSlot(slot)};
  }
  void multiplyLines(const Int &image, const Int &gradient, Values &sums) const;
  Values multiply(const Int &channel, ValueRange sums) const;
  Values multiplyScalars(const BandKernel::Tile &tile, const Int &channel,
                         ValueRange sums) const;
  void writeDiagonals(const Int &channel, ValueRange sums) const;
  void addDiagonals() const;

  BandKernel &bands;
  GpuKernel &kernel;
  Emitter &b;
  const BandPlan &plan;
  const Instruction &instruction;
  const TileSide &rows, &columns;
};
} // namespace

/// Takes where the lane's first lines start, and goes along its strip.
void BandTaps::multiplyLines(const Int &image, const Int &gradient,
                             Values &sums) const {
  // Only the quads that some tap reads get words.
  Values line;
  size_t perTap = sums.size() / columns.taps;
  for (int64_t step = 0; step < plan.lineSteps; ++step) {
    int64_t first = step * plan.strips[kColumns] * plan.chunk;
    Values pixels;
    for (int64_t row : instruction.a.rowOfSlot.distinctImages())
      for (int64_t column = first; column < first + plan.chunk; column += kQuad)
        pixels.append(bands.readRun(
            image + plan.imageBox.bytesTo<int64_t>({0, 0, row, column})));
    line.resize((first + plan.partnerOf(0) + plan.chunk + kQuad) / 2);
    for (int64_t rank = 0; rank < columns.taps; ++rank) {
      int64_t start = first + plan.partnerOf(rank);
      for (int64_t column = start & -kQuad; column < start + plan.chunk;
           column += kQuad)
        if (!line[column / 2])
          llvm::copy(bands.readRun(gradient + column * kPlanarBytes),
                     line.begin() + column / 2);
      Values words = pixels;
      for (int64_t column = start; column < start + plan.chunk; column += 2)
        words.push_back(pairHalves(b, line, column, column + 1));
      Values own(ArrayRef(sums).slice(rank * perTap, perTap));
      bands.multiplier.multiply(words, 1, 1, own);
      llvm::copy(own, sums.begin() + rank * perTap);
    }
  }
}

Values BandTaps::multiply(const Int &channel, ValueRange initial) const {
  auto startIn = [&](const PlanarBox &box, const Fragment &fragment) {
    PerSide<Int> start =
        plan.startOfStrip(kernel.ofThread(fragment.columnOfLane.ranks()), box);
    start[kRows] = start[kRows] + kernel.ofThread(fragment.rowOfLane);
    return box.bytesTo(start) + bands.planeOf(box, channel);
  };
  Int image = startIn(plan.imageBox, instruction.a),
      gradient = startIn(plan.pixelBox, instruction.b);
  Values sums = initial;
  for (int64_t n = 0; n < plan.stripSize[kImages]; ++n)
    for (int64_t row = 0; row < plan.stripSize[kRows]; row += plan.rows)
      multiplyLines(
          image + plan.imageBox.bytesTo<int64_t>({0, n, row * rows.stride, 0}),
          gradient + plan.pixelBox.bytesTo<int64_t>({0, n, row, 0}), sums);
  return sums;
}

/// Leaves out the pixels that the tile has no gradient for.
Values BandTaps::multiplyScalars(const BandKernel::Tile &tile,
                                 const Int &channel, ValueRange initial) const {
  PerSide<Int> counts;
  for (size_t side : {kImages, kRows, kColumns})
    counts[side] =
        min(bands.extentOf(side) - tile.start[side], plan.sides[side].size);
  int64_t slots = instruction.c.rowOfSlot.size(),
          blocks = ceilDiv(rows.size, plan.rows);
  auto add = [&](const Int &step, ValueRange before) {
    Int column = step % columns.size,
        first = step / columns.size % blocks * plan.rows,
        n = step / (columns.size * blocks);
    Values sums = before;
    for (int64_t slot = 0; slot < slots; ++slot) {
      auto [line, row] = linesOf(slot);
      Value isPixel = (less(column, counts[kColumns]) &
                       less(first + row, counts[kRows]))
                          .value(b),
            gradient = bands.readElement(
                bands.planeOf(plan.pixelBox, channel) +
                plan.pixelBox.bytesTo<Int>(
                    {0, n, first + row,
                     column - plan.pixelBox.origin[kColumns]}));
      Int window = bands.planeOf(plan.imageBox, channel) +
                   plan.imageBox.bytesTo<Int>({0, n, first * rows.stride + line,
                                               column + plan.lead()});
      for (int64_t rank = 0; rank < columns.taps; ++rank) {
        Value pixel = bands.readElement(window +
                                        rank * columns.gap() * kPlanarBytes),
              &sum = sums[rank * slots + slot];
        sum = arith::SelectOp::create(
            b, isPixel, LLVM::FMAOp::create(b, pixel, gradient, sum), sum);
      }
    }
    return sums;
  };
  return forLoop(b, 0, counts[kImages] * (blocks * columns.size), 1, initial,
                 add);
}

/// Shared memory gets each channel's taps, with the terms of each together.
void BandTaps::writeDiagonals(const Int &channel, ValueRange sums) const {
  int64_t slots = instruction.c.rowOfSlot.size();
  for (int64_t slot = 0; slot < slots; ++slot) {
    auto [line, row] = linesOf(slot);
    auto [rank, isTap] = tapAtDistance(rows, line - row * rows.stride);
    Int term = (channel * rows.taps + rank) * (columns.taps * plan.rows) + row;
    ifThen(b, less(row, plan.rows) & isTap, [&] {
      for (int64_t tap = 0; tap < columns.taps; ++tap)
        kernel.storeShared(sums[tap * slots + slot],
                           term * 4 + tap * plan.rows * 4);
    });
  }
}

void BandTaps::addDiagonals() const {
  bands.storeTaps([&](const Int &tap, const ViewAccess::Coordinates &) {
    Value sum;
    for (int64_t row = 0; row < plan.rows; ++row) {
      Value term =
          kernel.loadShared(b.getF32Type(), tap * (plan.rows * 4) + row * 4);
      sum = sum ? addSums(b, sum, term) : term;
    }
    return sum;
  });
}

void BandTaps::emit() {
  // A wave with too few channels repeats the last.
  int64_t channels = plan.sides[kChannels].size;
  SmallVector<Int> own;
  for (int64_t first = 0; first < channels; first += bands.waves)
    own.push_back(min(kernel.wave + first, channels - 1));
  auto sumsOf = [&](ValueRange all, size_t number) {
    size_t count = all.size() / own.size();
    return all.slice(number * count, count);
  };
  Values totals = bands.forEachTile(
      bands.multiplier.zeroSums(std::ssize(own) * columns.taps), [] {},
      [&](const BandKernel::Tile &tile, ValueRange before) {
        Values after;
        for (auto [number, channel] : llvm::enumerate(own))
          after.append(bands.addProducts(
              tile, sumsOf(before, number),
              [&](ValueRange sums) { return multiply(channel, sums); },
              [&](ValueRange sums) {
                return multiplyScalars(tile, channel, sums);
              }));
        return after;
      },
      [](const BandKernel::Tile &) {});
  for (auto [number, channel] : llvm::enumerate(own))
    writeDiagonals(channel, bands.multiplier.scalars(sumsOf(totals, number)));
  kernel.barrier();
  addDiagonals();
}

void nnmlir::emitBandTaps(BandKernel &bands) { BandTaps(bands).emit(); }
