//===- StackKernel.cpp - What the kernels of stacks share -----------------===//

#include "StackKernel.h"
#include "Lowerings.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

StackKernel::StackKernel(GpuKernel &kernel, const KernelPlan &kernelPlan,
                         tile::DirectOp op)
    : DepthwiseKernel(kernel, kernelPlan, op),
      plan(std::get<StackPlan>(kernelPlan.details)),
      instruction(*kernelPlan.instruction),
      multiplier(b, instruction, kernelPlan.a.type, kernelPlan.b.type,
                 chunk() * kPlanarBytes),
      channel(kernel.wave / plan.strips), strip(kernel.wave % plan.strips) {}

PerSide<Int> StackKernel::startOf(const Int &number) const {
  Int down = tilesAlong(kRows);
  return {firstChannel, number / down * plan.sides[kImages].size,
          number % down * plan.sides[kRows].size};
}

std::vector<StackCopy> StackKernel::loadsOf(const Int &number) const {
  std::vector<StackCopy> copies;
  copies.emplace_back(views[plan.image], plan, plan.imageStack,
                      startOf(number));
  if (plan.reduces())
    copies.emplace_back(views[plan.pixels], plan, plan.pixelStack,
                        startOf(number));
  return copies;
}

/// `refill` runs once the buffer is free again.
Values
StackKernel::takeTile(const Int &number, const Int &buffer, ValueRange state,
                      function_ref<Values(const Sheaf &, ValueRange)> multiply,
                      function_ref<void()> refill) const {
  const Stack &image = plan.imageStack, &pixels = plan.pixelStack;
  PerSide<Int> start = startOf(number);
  StackCopy imageCopy(views[plan.image], plan, image, start),
      pixelCopy(views[plan.pixels], plan, pixels, start);
  Int windowBytes =
          imageCopy.bytesTo(channel) + buffer +
          plan.windowStart(strip) * kPlanarBytes +
          (plan.sides[kRows].lowest - image.firstLine) * image.lineBytes(),
      pixelBytes = pixelCopy.bytesTo(channel) + (plan.reduces() ? buffer : 0);
  kernel.barrier();
  auto take = [&](const Int &first, ValueRange carried) {
    Sheaf sheaf{start, windowBytes + first * image.pitchBytes,
                pixelBytes + first * pixels.pitchBytes};
    sheaf.start[kImages] = start[kImages] + first;
    return multiply(sheaf, carried);
  };
  int64_t images = plan.sides[kImages].size;
  Values after = images == plan.depth
                     ? take(0, state)
                     : forLoop(b, 0, images, plan.depth, state, take);
  kernel.barrier();
  refill();
  if (!plan.reduces())
    pixelCopy.drain();
  return after;
}

Values StackKernel::forEachSheaf(
    ValueRange state, function_ref<void()> prepare,
    function_ref<Values(const Sheaf &, ValueRange)> multiply) const {
  Int tiles = tilesAlong(kImages) * tilesAlong(kRows);
  int64_t parts = kernel.schedule.parts * kernel.schedule.splits;
  // A loop would keep the addresses of all its copies in registers.
  bool isOne = plan.hasOneTile;
  auto exists = [&](const Int &number) {
    return isOne ? true : less(number, tiles);
  };
  auto forEachTile = [&](ValueRange initial,
                         function_ref<Values(Int, ValueRange)> body) {
    return isOne ? body(part, initial)
                 : forLoop(b, part, tiles, parts, initial, body);
  };
  if (kernel.chip.vendor == Vendor::Nvidia) {
    auto load = [&](const Int &number, const Int &buffer) {
      for (const StackCopy &copy : loadsOf(number))
        copy.loadAsync(exists(number), buffer);
      NVVM::CpAsyncCommitGroupOp::create(b);
    };
    for (int64_t turn = 0; turn < plan.buffers; ++turn)
      load(part + turn * parts, turn * plan.bufferBytes);
    prepare();
    return forEachTile(state, [&](const Int &number, ValueRange now) {
      Int buffer = number / parts % plan.buffers * plan.bufferBytes;
      NVVM::CpAsyncWaitGroupOp::create(b, plan.buffers - 1);
      return takeTile(number, buffer, now, multiply, [&] {
        if (!isOne)
          load(number + plan.buffers * parts, buffer);
      });
    });
  }

  auto load = [&](const Int &number) {
    Values words;
    for (const StackCopy &copy : loadsOf(number))
      words.append(copy.load(exists(number)));
    return words;
  };
  Values initial = load(part);
  llvm::append_range(initial, state);
  prepare();
  Values last = forEachTile(initial, [&](const Int &number, ValueRange now) {
    for (const StackCopy &copy : loadsOf(number))
      copy.fill(now);
    Values next = isOne ? Values() : load(number + parts);
    next.append(takeTile(number, 0, now, multiply, [] {}));
    return next;
  });
  return Values(ArrayRef(last).take_back(state.size()));
}

Bool StackKernel::isInImage(const Sheaf &sheaf, const Int &line) const {
  const TileSide &rows = plan.sides[kRows];
  int64_t lastStart = (plan.pixelStack.lines - 1) / rows.size * rows.size;
  auto isIn = [&](const Int &start) {
    return within(start * rows.stride + line + rows.lowest,
                  plan.imageStack.lines);
  };
  if (rows.isWhole || (isIn(0).is(true) && isIn(lastStart).is(true)))
    return isIn(0);
  return isIn(sheaf.start[kRows]);
}

Values StackKernel::readWords(const Places &places,
                              const Int &offsetBytes) const {
  Values halves, words;
  for (const std::optional<Int> &place : places)
    halves.push_back(
        place ? toWords(b, kernel.loadShared(b.getI16Type(),
                                             *place + offsetBytes))[0]
              : Int(0).as(b, 32));
  for (size_t i = 0; i < halves.size(); i += 2)
    words.push_back(places[i + 1] ? pairHalves(b, halves, 2 * i, 2 * i + 2)
                                  : halves[i]);
  return words;
}

void StackKernel::forEachRow(
    const Sheaf &sheaf, const Places &places,
    function_ref<void(int64_t, ArrayRef<Values>)> use) const {
  const TileSide &rows = plan.sides[kRows];
  Places inWindow = places;
  for (std::optional<Int> &place : inWindow)
    if (place)
      place = *place + sheaf.windowBytes;
  std::map<int64_t, Values> lines;
  auto read = [&](int64_t row) {
    SmallVector<Values> all;
    for (int64_t rank = 0; rank < rows.taps; ++rank) {
      int64_t line = plan.lineOf(row, rank);
      if (Bool inside = isInImage(sheaf, line);
          !inside.is(false) && !lines.contains(line))
        for (Value word :
             readWords(inWindow, line * plan.imageStack.lineBytes()))
          lines[line].push_back(select(inside, {b, word}, 0).as(b, 32));
      all.push_back(lines[line]);
    }
    return all;
  };
  // The assemblers move no read of shared memory above a write to it.
  for (int64_t row = 0; row < rows.size; ++row) {
    SmallVector<Values> window = read(row);
    if (row + 1 < rows.size)
      read(row + 1);
    use(row, window);
  }
}

Int StackKernel::columnOf(const Int &n) const {
  return min(strip * plan.width + min(n, plan.width - 1),
             plan.pixelStack.columns - 1);
}

std::pair<Int, Bool> StackKernel::findTap(const Int &inWindow,
                                          const Int &column) const {
  const TileSide &columns = plan.sides[kColumns];
  auto [rank, isTap] =
      tapAtDistance(columns, plan.windowStart(strip) + inWindow -
                                 column * columns.stride - columns.lowest);
  return {rank, less(inWindow, plan.window) & isTap};
}

void nnmlir::lowerStacks(GpuKernel &kernel, const KernelPlan &plan,
                         tile::DirectOp op) {
  kernel.emitBody(op, {}, [&](ValueRange) {
    StackKernel stacks(kernel, plan, op);
    stacks.plan.reduces() ? emitStackTaps(stacks) : emitStackResults(stacks);
    return Values();
  });
}
