//===- WaveMma.cpp - tile.mma by waves ------------------------------------===//

#include "WaveMma.h"
#include "Utils/Words.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace nnmlir;

WaveMma::WaveMma(GpuKernel &kernel, const KernelPlan &kernelPlan)
    : kernel(kernel), instruction(*kernelPlan.instruction),
      plan(std::get<WavePlan>(kernelPlan.details)),
      multiplier(kernel.b, instruction, kernelPlan.a.type, kernelPlan.b.type,
                 plan.chunkBytes) {
  const Schedule &schedule = kernel.schedule;

  sides[0] = {&plan.a,
              &instruction.a,
              instruction.m,
              {},
              BitMap::scale(schedule.wavesN, 0)
                  .append(schedule.wavesM, plan.a.panelRows / schedule.wavesM),
              0};
  sides[1] = {
      &plan.b,
      &instruction.b,
      instruction.n,
      {},
      BitMap::scale(schedule.wavesN, plan.b.panelRows / schedule.wavesN),
      plan.a.bytes};
  for (Side &side : sides) {
    side.laneRows = side.fragment->rowOfSlot.distinctImages();
    for (int64_t tap = 0; tap < (side.plan->hasMargin() ? schedule.halo : 1);
         ++tap)
      side.shared.push_back(locateReads(side, tap));
  }
}

SwizzledOffset WaveMma::locateReads(const Side &side, int64_t tap) const {
  const SidePlan &layout = *side.plan;
  if (!layout.hasMargin())
    return kernel.swizzledOfThread(
        BitMap(layout.readOfLane)
            .append(side.rowOfWave.then(layout.offsetOfRow)));
  // The swizzle repeats with each instruction's rows, so the rows of the later
  // ones are added to this, and only the columns need an XOR.
  BitMap rows = BitMap(side.fragment->rowOfLane)
                    .append(side.rowOfWave)
                    .then(BitMap::scale(layout.panelRows, layout.rowStep())),
         columns = layout.readOfLane;
  for (auto [column, row] : llvm::zip(columns.images, rows.images))
    column ^= layout.offsetOfRow(row);
  return {
      apply(layout.offsetOfRow, kernel.ofThread(rows) + layout.firstRow(tap)) ^
          kernel.ofThread(columns),
      layout.offsetOfRow(side.rows * layout.rowStep()) - 1};
}

Values WaveMma::zeroSums() const {
  return multiplier.zeroSums(kernel.schedule.phases * plan.a.repeats *
                             plan.b.repeats);
}

Values WaveMma::readColumns(const Side &side, Repeats repeats, int64_t slice,
                            const Int &stage) const {
  const SidePlan &layout = *side.plan;
  int64_t readBytes = 4 * layout.rowsPerRead;
  std::map<int64_t, Values> reads;
  Values words;
  for (int64_t i = 0; i < repeats.count; ++i)
    for (int64_t row : side.laneRows)
      for (int64_t byte = 0; byte < plan.chunkBytes; byte += 4) {
        int64_t constant =
            layout.offsetOfRow(layout.repeatRows[repeats.first + i] + row) ^
            layout.offsetOfColumn((slice * plan.sliceBytes + byte) / 4);
        auto [read, isNew] = reads.try_emplace(constant & -readBytes);
        if (isNew)
          read->second =
              toWords(kernel.b,
                      kernel.loadShared(rawType(kernel.b, readBytes),
                                        side.shared[0].at(stage, read->first) +
                                            side.offsetInStage));
        words.push_back(read->second[constant % readBytes / 4]);
      }
  return words;
}

Values WaveMma::read(size_t which, Repeats repeats, int64_t slice,
                     const Int &stage) const {
  const Side &side = sides[which];
  if (side.plan->copy.byColumns)
    return readColumns(side, repeats, slice, stage);
  Emitter &b = kernel.b;
  bool transposes = side.plan->readsTranspose();
  int64_t readBytes = transposes ? kChunkBytes / 2 : kChunkBytes;
  int64_t slicesPerTap = plan.slices / plan.tapCount,
          elementBytes =
              slicesPerTap * plan.sliceBytes / kernel.schedule.tapK();
  bool shifts = side.plan->hasMargin();
  const SwizzledOffset &shared = side.shared[shifts ? plan.tapOf(slice) : 0];
  int64_t start =
      side.offsetInStage + (shifts ? 0
                                   : slice / slicesPerTap * side.plan->bytes /
                                         side.plan->copy.tiles);
  Values chunks;
  for (int64_t i = 0; i < repeats.count; ++i)
    for (int64_t row : side.laneRows)
      for (int64_t byte = 0; byte < plan.chunkBytes; byte += readBytes) {
        int64_t constant =
            side.plan->offsetOfRow(
                (side.plan->repeatRows[repeats.first + i] + row) *
                side.plan->rowStep()) ^
            side.plan->offsetOfColumn(
                (slice % slicesPerTap * plan.sliceBytes + byte) / elementBytes);
        Int offset = shared.at(stage, constant) + start;
        chunks.push_back(
            transposes ? ROCDL::ds_read_tr16_b64::create(
                             b, VectorType::get({4}, b.getI16Type()),
                             ValueRange{kernel.sharedPointer(offset)})
                       : kernel.loadShared(rawType(b, readBytes), offset));
      }
  return chunks;
}

Values WaveMma::read(int64_t slice, const Int &stage) const {
  Values chunks = read(0, {0, plan.a.repeats}, slice, stage);
  llvm::append_range(chunks, read(1, {0, plan.b.repeats}, slice, stage));
  return chunks;
}

void WaveMma::multiply(ValueRange operands, Repeats ofA, Repeats ofB,
                       int64_t slice, Values &sums) const {
  Values allWords, own;
  for (Value chunk : operands)
    llvm::append_range(allWords, toWords(kernel.b, chunk));
  int64_t phases = kernel.schedule.phases,
          each = std::ssize(sums) / (phases * plan.a.repeats * plan.b.repeats),
          first = plan.tapOf(slice) % phases * plan.a.repeats + ofA.first;
  auto row = [&](int64_t m) {
    return MutableArrayRef(sums).slice(
        ((first + m) * plan.b.repeats + ofB.first) * each, ofB.count * each);
  };
  for (int64_t m = 0; m < ofA.count; ++m)
    llvm::append_range(own, row(m));
  multiplier.multiply(allWords, ofA.count, ofB.count, own);
  for (int64_t m = 0; m < ofA.count; ++m)
    std::copy_n(own.begin() + m * ofB.count * each, row(m).size(),
                row(m).begin());
}

void WaveMma::multiply(ValueRange operands, Values &sums) const {
  multiply(operands, {0, plan.a.repeats}, {0, plan.b.repeats}, /*slice=*/0,
           sums);
}

ThreadSums WaveMma::locate(ValueRange sums) const {
  const Fragment &c = instruction.c;
  ThreadSums result;
  result.row = kernel.ofThread(BitMap(c.rowOfLane)
                                   .append(sides[0].rowOfWave)
                                   .then(plan.a.placeOfRow)) *
               plan.a.phases;
  result.column = kernel.ofThread(BitMap(c.columnOfLane)
                                      .append(sides[1].rowOfWave)
                                      .then(plan.b.placeOfRow)) *
                  plan.b.phases;
  Values scalars = multiplier.scalars(sums);
  // A vector store would tie each sum to the register bank of its factor.
  // Adding 0 leaves ptxas free to choose the other.
  if (instruction.form == Instruction::Form::Fma &&
      kernel.chip.vendor == Vendor::Nvidia && plan.storeVector > 1)
    for (Value &sum : scalars)
      sum = arith::AddFOp::create(kernel.b, sum, multiplier.zeroSums(1)[0]);
  const Value *next = scalars.begin();
  for (int64_t phase = 0; phase < kernel.schedule.phases; ++phase) {
    auto place = [&](const SidePlan &side, int64_t repeat, int64_t row) {
      return side.placeOfRow(side.repeatRows[repeat] + row) * side.phases +
             phase % side.phases;
    };
    for (int64_t m = 0; m < plan.a.repeats; ++m)
      for (int64_t n = 0; n < plan.b.repeats; ++n)
        for (int64_t slot = 0; slot < c.rowOfSlot.size(); ++slot)
          result.values[place(plan.a, m, c.rowOfSlot(slot))]
                       [place(plan.b, n, c.columnOfSlot(slot))] = *next++;
  }
  return result;
}
