//===- RowStore.cpp - tile.store through rows of planes -------------------===//

#include "RowStore.h"
#include "Epilogue.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <deque>

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kLanes = 32;
/// The channels that a warp stores in straight code. All have the same skews.
static constexpr int64_t kAtOnce = 8;

static Int marksOffset(const RingPlan &ring, const Int &warp) {
  return warp * ring.picks->marksBytes +
         (ring.storeOffset + ring.picks->marksOffset);
}

static bool variesByPhase(const View &view) {
  std::vector<size_t> axes = view.axesOf(GemmN);
  return axes.empty() || llvm::any_of(llvm::drop_begin(axes), [&](size_t axis) {
           return llvm::any_of(view.dims, [&](const ViewDim &dim) {
             return dim.coefficients[axis] != 0 && dim.stride != 0;
           });
         });
}

RowStore::RowStore(GpuKernel &kernel, const KernelPlan &kernelPlan,
                   tile::StoreOp op)
    : kernel(kernel), b(kernel.b), op(op),
      ring(std::get<RingPlan>(kernelPlan.details)), plan(*ring.picks->result),
      rows(kernel, op.getView(), kernelPlan.c, plan, kernel.index(op.getRow())),
      memory(kernel, rows.access.op, /*written=*/true, {}),
      bytes(byteWidth(kernelPlan.c.type)),
      whole((1 << kChunkBytes / bytes) - 1) {}

void RowStore::stage(const ThreadSums &sums) const {
  tile::StoreOp store = op;
  const Schedule &schedule = kernel.schedule;
  ThreadEpilogue epilogue(kernel, store,
                          store.getView().getType().getElementType());
  int64_t run = ring.picks->stagedRun;
  std::deque<FusedOperand> operands;
  // The columns that share an element: a bias is the same for all phases.
  SmallVector<int64_t> alike;
  for (Value view : store.getEpilogueViews()) {
    alike.push_back(variesByPhase(viewOf(view)) ? 1 : schedule.phases);
    operands.emplace_back(
        kernel, view,
        FusedOperand::Start{kernel.index(store.getRow()) + sums.row,
                            schedule.tileM},
        FusedOperand::Start{kernel.index(store.getColumn()) + sums.column,
                            schedule.tileN},
        GemmN, run);
  }
  for (const auto &[row, columns] : sums.values) {
    TileRows::Pixel pixel = rows.locate(sums.row + row);
    Int own = pixel.offsetBytes + kernel.lane % 4 * plan.laneBytes;
    for (int64_t phase = 0; phase < schedule.phases; phase += run) {
      SmallVector<std::pair<int64_t, Value>> results;
      for (int64_t column : llvm::make_first_range(columns)) {
        if (column % schedule.phases != phase)
          continue;
        Values neighbours;
        for (int64_t next = column; next < column + run; ++next) {
          Values elements;
          for (auto [operand, count] : llvm::zip(operands, alike))
            elements.push_back(operand.element(row, next - next % count));
          neighbours.push_back(epilogue.apply(columns.at(next), elements));
        }
        results.emplace_back(column / schedule.phases,
                             epilogue.pack(neighbours));
      }
      int64_t tapBytes = plan.taps[phase].bytes;
      ifThen(b, pixel.has(plan.taps[phase]), [&] {
        for (auto [channel, value] : results)
          kernel.storeShared(value, own + (ring.storeOffset +
                                           plan.rowBytes(channel) + tapBytes));
        kernel.storeShared(Int(0x01010101).as(b, 8 * run),
                           marksOffset(ring, kernel.lane % 4) +
                               (pixel.offsetBytes + (tapBytes + kChunkBytes)) /
                                   bytes);
      });
    }
  }
}

RowStore::Chunks RowStore::locate(const Int &warp, const Int &number,
                                  const Int &channel) const {
  Int first =
          kernel.index(tile::StoreOp(op).getColumn()) / kernel.schedule.phases +
          channel,
      inRow = min(number, plan.chunks - 1), marks;
  int64_t perChunk = kChunkBytes / bytes;
  for (int64_t i = 0; i < 2 * perChunk; i += 4) {
    Int four(b, kernel.loadShared(b.getI32Type(), marksOffset(ring, warp) +
                                                      inRow * perChunk + i));
    marks = marks | (four * 0x01020408) >> 24 << i;
  }
  TileRows::Chunk chunk = rows.locateChunk(number, first);
  // Pixels past the last have marked planes that the tensor lacks.
  return {
      inRow * kChunkBytes + channel / kAtOnce * plan.groupBytes +
          ring.storeOffset,
      chunk.offsetBytes, first,
      select(chunk.exists & less(-kChunkBytes, chunk.neededBytes), marks, 0)};
}

Int RowStore::marksOf(const Chunks &chunks, const Int &channel) const {
  int64_t extent = rows.access.view.axes[plan.channels].extent.factor;
  Int marks =
      chunks.marks >> (kChunkBytes - plan.skewBytes(channel)) / bytes & whole;
  return extent % (kernel.schedule.tileN / kernel.schedule.phases) == 0
             ? marks
             : select(less(chunks.channel, extent - channel), marks, 0);
}

/// Each lane has a chunk of its own.
void RowStore::storeWhole(const Chunks &chunks, int64_t count) const {
  for (int64_t first = 0; first < count; first += kAtOnce) {
    Values values;
    for (int64_t i = first; i < first + kAtOnce; ++i)
      values.push_back(kernel.loadShared(
          rawType(b, kChunkBytes),
          chunks.sharedBytes + (plan.rowBytes(i) - plan.skewBytes(i))));
    for (int64_t i = first; i < first + kAtOnce; ++i)
      memory.storeIf(equal(marksOf(chunks, i), whole), values[i - first],
                     {chunks.globalBytes,
                      i * plan.channelStrideBytes - plan.skewBytes(i)});
  }
}

/// All lanes have the same chunk, and each a piece of one channel's.
void RowStore::storePieces(const Chunks &chunks, int64_t count) const {
  int64_t pieceBytes = ring.picks->pieceBytes,
          pieces = kChunkBytes / pieceBytes;
  forEach(b, 0, count, kLanes / pieces, [&](Int first) {
    Int channel = (kernel.lane / pieces + first) % count,
        at = kernel.lane % pieces * pieceBytes,
        shift = at - plan.skewBytes(channel), marks = marksOf(chunks, channel);
    Value piece =
        kernel.loadShared(rawType(b, pieceBytes),
                          chunks.sharedBytes + plan.rowBytes(channel) + shift);
    memory.storeIf(
        less(kernel.lane, count * pieces) & !equal(marks, whole) &
            equal(marks >> at / bytes & 1, 1),
        piece,
        {chunks.globalBytes + channel * plan.channelStrideBytes + shift});
  });
}

void RowStore::drain(const Int &warp) const {
  int64_t share = kernel.schedule.tileN / kernel.schedule.phases /
                  PickPlan::kStoringWarps,
          count = share % (2 * kAtOnce) == 0 ? 2 * kAtOnce : kAtOnce,
          reached = (whole << kChunkBytes / bytes | whole) &
                    -(1 << (kChunkBytes - plan.mostSkewBytes()) / bytes);
  auto pass = [&](const Int &channel, const Int &first) {
    Chunks chunks = locate(warp, first + kernel.lane, channel);
    storeWhole(chunks, count);
    if (ring.picks->pieceBytes == kChunkBytes)
      return;
    Int marks = chunks.marks & reached;
    Value ragged = NVVM::VoteSyncOp::create(
        b, b.getI32Type(), Int(-1).as(b, 32),
        (!equal(marks, 0) & !equal(marks, reached)).value(b),
        NVVM::VoteSyncKind::ballot);
    forLoop(b, 0, fromInteger(b, LLVM::CtPopOp::create(b, ragged)), 1, ragged,
            [&](Int, ValueRange left) {
              Int lanes(b, left[0]),
                  lowest = fromInteger(b, LLVM::CountTrailingZerosOp::create(
                                              b, b.getI32Type(), left[0],
                                              /*is_zero_poison=*/true));
              storePieces(locate(warp, first + lowest, channel), count);
              return Values{(lanes & (lanes - 1)).value(b)};
            });
  };
  forEach(b, 0, share, count, [&](Int channel) {
    forEach(b, 0, plan.chunks, kLanes,
            [&](Int first) { pass(warp * share + channel, first); });
  });
}

void RowStore::clearMarks(GpuKernel &kernel, const RingPlan &ring,
                          const Int &warp) {
  Emitter &b = kernel.b;
  syncWarp(b);
  // Lanes past the end repeat the last word.
  int64_t last = ring.picks->marksBytes - 4;
  for (int64_t offset = 0; offset <= last; offset += 4 * kLanes)
    kernel.storeShared(Int(0).as(b, 32),
                       marksOffset(ring, warp) +
                           min(kernel.lane * 4 + offset, last));
  syncWarp(b);
}
