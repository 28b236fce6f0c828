//===- StackTaps.cpp - A weight gradient by stacks ------------------------===//

#include "StackKernel.h"
#include "nn-mlir/Dialect/Utils/FloatExpr.h"

using namespace mlir;
using namespace nnmlir;

namespace {
class StackTaps {
public:
  explicit StackTaps(const StackKernel &stacks)
      : stacks(stacks), kernel(stacks.kernel), b(stacks.b), plan(stacks.plan),
        instruction(stacks.instruction), rows(plan.sides[kRows]),
        columns(plan.sides[kColumns]) {}
  void emit() const;

private:
  /// Appends the lane's chunk of images, at a column of a stack.
  void addImages(const Stack &stack, const Int &column,
                 StackKernel::Places &places) const;
  StackKernel::Places placesOfImage() const;
  Values multiply(const StackKernel::Sheaf &sheaf, ValueRange sums) const;
  /// Where shared memory has the term of a tap, among those of all the
  /// workgroup's channels, for a column of the result.
  Int termBytes(const Int &tap, const Int &column) const {
    return (tap + column * (plan.sides[kChannels].size * plan.taps())) * 4;
  }
  void writeDiagonals(ValueRange sums) const;
  Value addDiagonal(const Int &tap) const;

  const StackKernel &stacks;
  GpuKernel &kernel;
  Emitter &b;
  const StackPlan &plan;
  const Instruction &instruction;
  const TileSide &rows, &columns;
};
} // namespace

void StackTaps::addImages(const Stack &stack, const Int &column,
                          StackKernel::Places &places) const {
  Int first = stacks.rankOfLane() * stack.pitchBytes + column * kPlanarBytes;
  for (int64_t i = 0; i < stacks.chunk(); ++i)
    places.emplace_back(first + i * stacks.abreast() * stack.pitchBytes);
}

StackKernel::Places StackTaps::placesOfImage() const {
  StackKernel::Places places;
  for (int64_t step = 0; step < plan.steps; ++step)
    for (int64_t first : instruction.a.rowOfSlot.distinctImages()) {
      first += step * instruction.m;
      if (first >= plan.window)
        places.resize(places.size() + stacks.chunk());
      else
        addImages(plan.imageStack,
                  min(kernel.ofThread(instruction.a.rowOfLane) + first,
                      plan.window - 1),
                  places);
    }
  return places;
}

/// `sums` has the steps of each row of the filter.
Values StackTaps::multiply(const StackKernel::Sheaf &sheaf,
                           ValueRange initial) const {
  StackKernel::Places gradient;
  addImages(plan.pixelStack,
            stacks.columnOf(kernel.ofThread(instruction.b.rowOfLane)),
            gradient);
  for (std::optional<Int> &place : gradient)
    place = *place + sheaf.pixelBytes;
  size_t perStep = initial.size() / (rows.taps * plan.steps);
  int64_t lines = plan.pixelStack.lines, fewest = (lines - 1) % rows.size + 1;
  Values sums = initial;
  auto addRow = [&](int64_t row, ArrayRef<Values> window) {
    Values pixels =
               stacks.readWords(gradient, row * plan.pixelStack.lineBytes()),
           added = sums;
    for (int64_t rank = 0; rank < rows.taps; ++rank)
      for (int64_t step = 0; !window[rank].empty() && step < plan.steps;
           ++step) {
        auto *first = &added[(rank * plan.steps + step) * perStep];
        Values words(stacks.stepOf(window[rank], step)),
            own(first, first + perStep);
        words.append(pixels);
        stacks.multiplier.multiply(words, 1, 1, own);
        llvm::copy(own, first);
      }
    return added;
  };
  stacks.forEachRow(
      sheaf, placesOfImage(), [&](int64_t row, ArrayRef<Values> window) {
        sums = ifThen(
            b, row < fewest ? true : less(sheaf.start[kRows] + row, lines),
            sums, [&] { return addRow(row, window); });
      });
  return sums;
}

void StackTaps::writeDiagonals(ValueRange sums) const {
  const Fragment &fragment = instruction.c;
  int64_t slots = fragment.rowOfSlot.size();
  for (int64_t i = 0; i < plan.steps * slots; ++i) {
    Int n = kernel.ofThread(fragment.columnOfLane) +
            fragment.columnOfSlot(i % slots),
        column = stacks.strip * plan.width + n;
    auto [rank, isTap] = stacks.findTap(
        kernel.ofThread(fragment.rowOfLane) +
            (fragment.rowOfSlot(i % slots) + i / slots * instruction.m),
        column);
    ifThen(b, isTap & less(n, plan.width) & less(column, columns.size), [&] {
      Int first = termBytes(stacks.channel * plan.taps() + rank, column);
      for (int64_t row = 0; row < rows.taps; ++row)
        kernel.storeShared(sums[row * plan.steps * slots + i],
                           first + termBytes(row * columns.taps, 0));
    });
  }
}

/// A term that would read padding was not written.
Value StackTaps::addDiagonal(const Int &tap) const {
  Int reach = tap % columns.taps * columns.gap();
  Float sum(b, Float().value(b));
  for (int64_t column = 0; column < columns.size; ++column) {
    int64_t first = column * columns.stride + columns.lowest,
            extent = plan.imageStack.columns;
    Bool exists = first >= 0 && first + columns.span() <= extent
                      ? true
                      : within(reach + first, extent);
    Value term = kernel.loadShared(b.getF32Type(), termBytes(tap, column));
    sum = sum + choose(exists, Float(b, term), 0);
  }
  return sum.value(b);
}

void StackTaps::emit() const {
  Values sums = stacks.forEachSheaf(
      stacks.multiplier.zeroSums(rows.taps * plan.steps), [] {},
      [&](const StackKernel::Sheaf &sheaf, ValueRange before) {
        return multiply(sheaf, before);
      });
  writeDiagonals(stacks.multiplier.scalars(sums));
  kernel.barrier();
  stacks.storeTaps([&](const Int &tap, const ViewAccess::Coordinates &) {
    return addDiagonal(tap);
  });
}

void nnmlir::emitStackTaps(const StackKernel &stacks) {
  StackTaps(stacks).emit();
}
