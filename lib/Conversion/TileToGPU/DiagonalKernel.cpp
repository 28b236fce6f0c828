//===- DiagonalKernel.cpp - What the kernels of diagonals share -----------===//

#include "DiagonalKernel.h"
#include "Lowerings.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

static Int extentIn(const ViewAccess &access, const TileSide &side) {
  return access.size(access.view.soleDim(side.axis)->extent);
}

DiagonalKernel::DiagonalKernel(GpuKernel &kernel, const KernelPlan &kernelPlan,
                               tile::DirectOp op)
    : DepthwiseKernel(kernel, kernelPlan, op),
      plan(std::get<DiagonalPlan>(kernelPlan.details)),
      multiplier(b, *kernelPlan.instruction, kernelPlan.a.type,
                 kernelPlan.b.type, /*chunkBytes=*/8),
      channel(kernel.wave * plan.warpChannels() % plan.sides[kChannels].size),
      sharer(plan.sharers == 1 ? 0
                               : kernel.wave * plan.warpChannels() /
                                     plan.sides[kChannels].size),
      stepsPerTile(kernel, plan.stepsPerTile(
                               extentOf(kRows),
                               extentIn(views[plan.image], plan.sides[kRows]))),
      tilesOfImages(kernel, tilesAlong(kImages)) {
  Int steps = stepsPerTile.value() * tilesAlong(kImages) * tilesAlong(kColumns),
      share = ceilDiv(steps, kernel.schedule.parts * kernel.schedule.splits);
  begin = min(part * share, steps);
  end = min(begin + share, steps);
}

/// Columns vary slowest, so that the tiles that share some are in hand at about
/// the same time.
PerSide<Int> DiagonalKernel::startOf(const Int &step) const {
  PerSide<Int> start{firstChannel};
  std::tie(start[kImages], start[kRows]) = stepsPerTile.divide(step);
  if (!plan.sides[kColumns].isWhole)
    std::tie(start[kColumns], start[kImages]) =
        tilesOfImages.divide(start[kImages]);
  for (size_t side : {kImages, kColumns})
    start[side] = start[side] * plan.sides[side].size;
  return start;
}

PerSide<Int> DiagonalKernel::pixelOf(const PerSide<Int> &start,
                                     const Int &number) const {
  int64_t columns = plan.sides[kColumns].size;
  return {start[kChannels], start[kImages] + number / columns, start[kRows],
          start[kColumns] + number % columns};
}

Bool DiagonalKernel::exists(const PerSide<Int> &pixel) const {
  Bool inside;
  for (size_t side : kTileSides)
    inside = inside & less(pixel[side], extentOf(side));
  return inside;
}

void DiagonalKernel::forEachChunk(size_t view, const PerSide<Int> &start,
                                  const Bool &active, ChunkCopy copy) const {
  const ViewAccess &access = views[view];
  bool isImage = view == plan.image;
  const DiagonalRow &row = isImage ? plan.imageRow : plan.pixelRow;
  PerSide<Int> extents;
  for (size_t side : kTileSides) {
    extents[side] = extentIn(access, plan.sides[side]);
    if (!isImage || side < kRows)
      extents[side] = min(extents[side], extentOf(side));
  }
  auto bytesTo = [&](const PerSide<Int> &place) {
    Int elements;
    for (size_t side : kTileSides)
      elements =
          elements +
          place[side] *
              access.size(access.view.soleDim(plan.sides[side].axis)->stride);
    return elements * byteWidth(access.view.type);
  };
  GlobalMemory memory(kernel, access.op, /*written=*/view == 2,
                      {{bytesTo(start)}});

  // Most checks are folded into one: of a thread's image, which the steps leave
  // the same, against the images that the row has for all threads.
  int64_t images = plan.sides[kImages].size,
          abreast = plan.threads / plan.chunks();
  Int present = select(active & within(start[kRows], extents[kRows]),
                       min(extents[kImages] - start[kImages], images), 0),
      chunk = thread % plan.chunks();
  for (int64_t pass = 0; pass < plan.passes(row); ++pass) {
    Int number = thread / plan.chunks() + pass * abreast;
    PerSide<Int> own = {chunk * kChunkChannels, number / row.columns, 0,
                        number % row.columns};
    Bool steady = less(start[kChannels] + own[kChannels], extents[kChannels]),
         varying = within(start[kColumns] + own[kColumns], extents[kColumns]);
    if (plan.sides[kColumns].isWhole)
      steady = steady & std::exchange(varying, true);
    copy(memory,
         (pass + 1) * abreast <= row.pixels ? true : less(number, row.pixels),
         row.bytesTo(own[kImages], own[kColumns], chunk),
         {{bytesTo(own)},
          less(select(steady, own[kImages], images), present),
          varying});
  }
}

void DiagonalKernel::load(const Int &step, const Int &stage) const {
  auto loadRow = [&](size_t view, const PerSide<Int> &start, const Bool &active,
                     int64_t offsetBytes) {
    forEachChunk(view, start, active,
                 [&](const GlobalMemory &memory, const Bool &wanted,
                     const Int &shared, const GlobalMemory::Place &place) {
                   memory.copyChunkIf(wanted,
                                      kernel.sharedPointer(stage + shared),
                                      offsetBytes, place, kChunkBytes);
                 });
  };
  PerSide<Int> start = startOf(step), window = start;
  for (size_t side : {kRows, kColumns})
    window[side] =
        start[side] * plan.sides[side].stride + plan.sides[side].lowest;
  int64_t rows = plan.sides[kRows].stride;
  for (int64_t row = 0; row < rows; ++row, window[kRows] = window[kRows] + 1)
    loadRow(plan.image, window, less(step, end + plan.lag()),
            row * plan.imageRow.bytes());
  if (plan.reduces())
    loadRow(plan.pixels, start, less(step, end), rows * plan.imageRow.bytes());
  NVVM::CpAsyncCommitGroupOp::create(b);
}

void DiagonalKernel::storeRow(const Int &step, const Int &offsetBytes) const {
  forEachChunk(
      plan.pixels, startOf(max(step, 0)), within(step - begin, end - begin),
      [&](const GlobalMemory &memory, const Bool &wanted, const Int &shared,
          const GlobalMemory::Place &place) {
        Value results = kernel.loadShared(
            rawType(b, kChunkBytes), select(wanted, shared, 0) + offsetBytes);
        memory.storeIf(place.steady & place.varying, results, place.offset);
      });
}

Values DiagonalKernel::forEachStep(
    ValueRange state, function_ref<void()> prepare,
    function_ref<void(const Step &, Values &)> multiply) const {
  int64_t ahead = kernel.schedule.stages - 1,
          lastStage = ahead * plan.stageBytes;
  forEach(b, 0, ahead, 1, [&](const Int &number) {
    load(begin + number, number * plan.stageBytes);
  });
  prepare();
  // The loop also carries the stage that was last read.
  Values initial = state;
  initial.push_back(Int(lastStage).value(b));
  // With a step for each turn, no register has to move.
  int64_t turns = plan.lag() + 1;
  auto take = [&](const Int &step, int64_t turn, Values carried) {
    NVVM::CpAsyncWaitGroupOp::create(b, ahead - 1);
    kernel.barrier();
    Int free(b, carried.pop_back_val()),
        stage = select(equal(free, lastStage), 0, free + plan.stageBytes);
    load(step + ahead, free);
    multiply({step, stage, turn, turns}, carried);
    carried.push_back(stage.value(b));
    return carried;
  };
  Values last = forLoop(
      b, begin, end + plan.lag(), turns, initial,
      [&](const Int &first, Values carried) {
        for (int64_t turn = 0; turn < turns; ++turn)
          carried = ifThen(
              b, turn == 0 ? true : less(first + turn, end + plan.lag()),
              carried, [&] { return take(first + turn, turn, carried); });
        return carried;
      });
  last.pop_back();
  NVVM::CpAsyncWaitGroupOp::create(b, 0);
  kernel.barrier();
  return last;
}

Int DiagonalKernel::windowBytes(const Int &pixel, const Int &column) const {
  const TileSide &columns = plan.sides[kColumns];
  Int number = numberOf(pixel) % (plan.sides[kImages].size * columns.size);
  return bytesIn(plan.imageRow, number / columns.size,
                 number % columns.size * columns.stride + column);
}

void DiagonalKernel::forEachRank(
    int64_t row, function_ref<void(int64_t, int64_t)> use) const {
  const TileSide &rows = plan.sides[kRows];
  for (int64_t rank = rows.taps; rank-- > 0;)
    if (rank * rows.gap() % rows.stride == row)
      use(rank, rank * rows.gap() / rows.stride);
}

void nnmlir::lowerDiagonals(GpuKernel &kernel, const KernelPlan &plan,
                            tile::DirectOp op) {
  kernel.emitBody(op, {}, [&](ValueRange) {
    DiagonalKernel diagonals(kernel, plan, op);
    diagonals.plan.reduces() ? emitDiagonalTaps(diagonals)
                             : emitDiagonalResults(diagonals);
    return Values();
  });
}
