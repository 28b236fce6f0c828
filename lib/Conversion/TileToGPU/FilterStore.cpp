//===- FilterStore.cpp - tile.store of whole runs of filters --------------===//

#include "FilterStore.h"
#include "Epilogue.h"

#include <deque>

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kAtOnce = FilterRuns::kAtOnce;

namespace {
class FilterStore {
public:
  FilterStore(GpuKernel &kernel, const KernelPlan &plan, tile::StoreOp op,
              const ThreadSums &sums);
  /// These take the columns that shared memory holds, from their first.
  void stage(int64_t first);
  void drain(int64_t first) const;
  /// Waits for the team. Barrier 0 is the workgroup's.
  void meet() const {
    namedBarrier(kernel.b, 1, ring.consumers * kWarpgroupThreads);
  }

private:
  GpuKernel &kernel;
  const RingPlan &ring;
  const FilterRuns &runs;
  const ThreadSums &sums;
  ViewAccess access;
  ThreadEpilogue epilogue;
  std::deque<FusedOperand> operands;
  Int firstRow, firstColumn;
};
} // namespace

FilterStore::FilterStore(GpuKernel &kernel, const KernelPlan &plan,
                         tile::StoreOp op, const ThreadSums &sums)
    : kernel(kernel), ring(std::get<RingPlan>(plan.details)),
      runs(*ring.filters), sums(sums), access(kernel, op.getView(), plan.c),
      epilogue(kernel, op, op.getView().getType().getElementType()),
      firstRow(kernel.index(op.getRow())),
      firstColumn(kernel.index(op.getColumn())) {
  for (Value view : op.getEpilogueViews())
    operands.emplace_back(
        kernel, view,
        FusedOperand::Start{firstRow + sums.row, kernel.schedule.tileM},
        FusedOperand::Start{firstColumn + sums.column, kernel.schedule.tileN},
        GemmN, /*vector=*/1);
}

void FilterStore::stage(int64_t first) {
  for (const auto &[row, values] : sums.values) {
    // Every tile has its rows in the order of the first.
    Int own = access.offsetOf(GemmM, sums.row + row) +
              sums.column * runs.pitchBytes + ring.storeOffset;
    for (auto [column, sum] : llvm::make_range(
             values.lower_bound(first), values.lower_bound(first + kAtOnce))) {
      Values elements;
      for (FusedOperand &operand : operands)
        elements.push_back(operand.element(row, column));
      kernel.storeShared(epilogue.pack(epilogue.apply(sum, elements)),
                         own + (column - first) * runs.pitchBytes);
    }
  }
}

void FilterStore::drain(int64_t first) const {
  const Schedule &schedule = kernel.schedule;
  int64_t abreast = ring.consumers * kWarpgroupThreads / kAtOnce,
          bytes = byteWidth(access.view.type);
  // The first warpgroup produces.
  Int thread = (kernel.wave - 4) * kernel.chip.waveSize + kernel.lane,
      column = thread / abreast, own = thread % abreast * kChunkBytes,
      start = firstRow * bytes + own;
  ViewAccess::Part filter =
      access.locate(GemmN, firstColumn + column, first, /*tileExtent=*/0);
  Bool inTile = first + kAtOnce <= schedule.tileN
                    ? true
                    : less(column, schedule.tileN - first);
  GlobalMemory memory(access, /*written=*/true);
  for (int64_t offset = 0; offset < schedule.tileM * bytes;
       offset += abreast * kChunkBytes)
    memory.storeIf(inTile & filter.valid & less(start + offset, runs.bytes),
                   kernel.loadShared(rawType(kernel.b, kChunkBytes),
                                     column * runs.pitchBytes + own +
                                         (offset + ring.storeOffset)),
                   filter.offset + ByteOffset{start, offset});
}

void nnmlir::storeFilters(GpuKernel &kernel, const KernelPlan &plan,
                          tile::StoreOp op, const ThreadSums &sums) {
  FilterStore store(kernel, plan, op, sums);
  for (int64_t first = 0; first < kernel.schedule.tileN; first += kAtOnce) {
    store.meet();
    store.stage(first);
    store.meet();
    store.drain(first);
  }
}
