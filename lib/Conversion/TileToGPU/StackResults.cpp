//===- StackResults.cpp - A forward pass or data gradient by stacks -------===//

#include "StackKernel.h"
#include "nn-mlir/Dialect/Utils/FloatExpr.h"

using namespace mlir;
using namespace nnmlir;

namespace {
class StackResults {
public:
  explicit StackResults(const StackKernel &stacks)
      : stacks(stacks), kernel(stacks.kernel), b(stacks.b), plan(stacks.plan),
        instruction(stacks.instruction), rows(plan.sides[kRows]),
        columns(plan.sides[kColumns]) {}
  void emit();

private:
  using Sheaf = StackKernel::Sheaf;

  /// The window's column for an element of the lane's chunk. Lanes take
  /// neighbours, so that a short window leaves whole slots empty.
  Int inWindow(int64_t element) const {
    return stacks.rankOfLane() + element * stacks.abreast();
  }
  bool isEmpty(int64_t element) const {
    return element * stacks.abreast() >= plan.window;
  }
  int64_t slots() const { return instruction.c.rowOfSlot.size(); }
  /// Within the sheaf.
  PerSide<Int> placeOf(int64_t slot) const;
  StackKernel::Fused fusedAt(const Sheaf &sheaf, int64_t slot,
                             const Int &row) const;
  void write(const Sheaf &sheaf, int64_t slot, const Int &row,
             Value result) const;
  void loadBands();
  StackKernel::Places placesOfImage() const;
  /// Whether a sum was a NaN.
  Bool multiply(const Sheaf &sheaf) const;
  void multiplyScalars(const Sheaf &sheaf, const Int &row) const;

  const StackKernel &stacks;
  GpuKernel &kernel;
  Emitter &b;
  const StackPlan &plan;
  const Instruction &instruction;
  const TileSide &rows, &columns;
  /// B, step by step, for each row of the filter.
  SmallVector<Values> bands;
};
} // namespace

PerSide<Int> StackResults::placeOf(int64_t slot) const {
  const Fragment &sums = instruction.c;
  return {stacks.channel,
          kernel.ofThread(sums.rowOfLane) + sums.rowOfSlot(slot), 0,
          stacks.columnOf(kernel.ofThread(sums.columnOfLane) +
                          sums.columnOfSlot(slot))};
}

StackKernel::Fused StackResults::fusedAt(const Sheaf &sheaf, int64_t slot,
                                         const Int &row) const {
  PerSide<Int> place = placeOf(slot);
  place[kRows] = row;
  for (size_t side : kTileSides)
    place[side] = sheaf.start[side] + place[side];
  return stacks.fusedAt(stacks.pointOf(place), true);
}

void StackResults::write(const Sheaf &sheaf, int64_t slot, const Int &row,
                         Value result) const {
  PerSide<Int> place = placeOf(slot);
  kernel.storeShared(stacks.epilogue.pack(result),
                     sheaf.pixelBytes +
                         (place[kImages] * plan.pixelStack.pitchBytes +
                          place[kColumns] * kPlanarBytes) +
                         row * plan.pixelStack.lineBytes());
}

void StackResults::loadBands() {
  Int column = stacks.columnOf(kernel.ofThread(instruction.b.rowOfLane));
  const View &filter = stacks.views[plan.filter].view;
  SmallVector<Values> halves(rows.taps);
  for (int64_t element = 0; element < plan.steps * stacks.chunk(); ++element) {
    auto [rank, isTap] = stacks.findTap(inWindow(element), column);
    BlockView taps = stacks.viewAt(
        plan.filter, stacks.tapAt(stacks.channel, 0, rank), isTap);
    Offsets point(filter.axes.size());
    for (int64_t row = 0; row < rows.taps; ++row) {
      point[rows.tapAxis] = rows.tapOf(row) - rows.tapOf<int64_t>(0);
      halves[row].push_back(isEmpty(element)
                                ? Int(0).as(b, 32)
                                : taps.readWord(offsetsOf(filter, point)));
    }
  }
  for (const Values &row : halves) {
    Values &band = bands.emplace_back();
    for (size_t i = 0; i < row.size(); i += 2)
      band.push_back(pairHalves(b, row, 2 * i, 2 * i + 2));
  }
}

StackKernel::Places StackResults::placesOfImage() const {
  StackKernel::Places places;
  for (int64_t step = 0; step < plan.steps; ++step)
    for (int64_t image : instruction.a.rowOfSlot.distinctImages())
      for (int64_t i = 0; i < stacks.chunk(); ++i) {
        int64_t element = step * stacks.chunk() + i;
        Int column = inWindow(element);
        if ((element + 1) * stacks.abreast() > plan.window)
          column = min(column, plan.window - 1);
        places.emplace_back();
        if (!isEmpty(element))
          places.back() = (kernel.ofThread(instruction.a.rowOfLane) + image) *
                              plan.imageStack.pitchBytes +
                          column * kPlanarBytes;
      }
  return places;
}

Bool StackResults::multiply(const Sheaf &sheaf) const {
  std::deque<StackKernel::Fused> fused;
  for (int64_t slot = 0; slot < slots(); ++slot)
    fused.push_back(fusedAt(sheaf, slot, 0));
  Bool isWild = false;
  stacks.forEachRow(
      sheaf, placesOfImage(), [&](int64_t row, ArrayRef<Values> lines) {
        Values sums = stacks.multiplier.zeroSums(1);
        for (auto [line, band] : llvm::zip(lines, bands))
          for (int64_t step = 0; !line.empty() && step < plan.steps; ++step) {
            Values words(stacks.stepOf(line, step));
            llvm::append_range(words, stacks.stepOf(band, step));
            stacks.multiplier.multiply(words, 1, 1, sums);
          }
        sums = stacks.multiplier.scalars(sums);
        Offsets offsets(stacks.views[2].view.axes.size());
        offsets[rows.axis] = row;
        for (int64_t slot = 0; slot < slots(); ++slot)
          write(sheaf, slot, row,
                stacks.finishSum(sums[slot], fused[slot], offsets));
        for (int64_t slot = 0; slot < slots(); slot += 2)
          isWild = isWild | areUnordered({b, sums[slot]}, {b, sums[slot + 1]});
      });
  return isWild;
}

void StackResults::multiplyScalars(const Sheaf &sheaf, const Int &row) const {
  const Stack &image = plan.imageStack;
  auto add = [&](const Int &tap, Floats sums) {
    Int down = tap / columns.taps, across = tap % columns.taps,
        line = plan.lineOf(row, down);
    Value weight =
        stacks
            .viewAt(plan.filter, stacks.tapAt(stacks.channel, down, across),
                    true)
            .read(Offsets(stacks.views[plan.filter].view.dims.size()));
    for (int64_t slot = 0; slot < slots(); ++slot) {
      PerSide<Int> place = placeOf(slot);
      Int column = place[kColumns] * columns.stride + across * columns.gap() +
                   columns.lowest;
      Bool inside =
          stacks.isInImage(sheaf, line) & within(column, image.columns);
      Value pixel = stacks.readElement(
          select(inside,
                 sheaf.windowBytes + place[kImages] * image.pitchBytes +
                     line * image.lineBytes() +
                     (column - plan.windowStart(stacks.strip)) * kPlanarBytes,
                 0));
      sums[slot] =
          choose(inside, fma({b, pixel}, {b, weight}, sums[slot]), sums[slot]);
    }
    return sums;
  };
  Values sums = toValues(b, fold(b, 0, plan.taps(), 1, Floats(slots()), add));
  for (int64_t slot = 0; slot < slots(); ++slot) {
    StackKernel::Fused fused = fusedAt(sheaf, slot, row);
    write(sheaf, slot, row,
          stacks.finishSum(sums[slot], fused,
                           Offsets(stacks.views[2].view.axes.size())));
  }
}

void StackResults::emit() {
  stacks.forEachSheaf(
      {}, [&] { loadBands(); },
      [&](const Sheaf &sheaf, ValueRange) {
        Bool isWild = multiply(sheaf);
        // Lanes that repeat a column write to the same place.
        if (kernel.chip.vendor == Vendor::Nvidia)
          syncWarp(b);
        ifThen(b, isWild, [&] {
          forEach(b, 0, rows.size, 1,
                  [&](const Int &row) { multiplyScalars(sheaf, row); });
        });
        return Values();
      });
}

void nnmlir::emitStackResults(const StackKernel &stacks) {
  StackResults(stacks).emit();
}
