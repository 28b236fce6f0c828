//===- PlaneStore.cpp - tile.store of whole planes ------------------------===//

#include "PlaneStore.h"
#include "MBarrier.h"
#include "TmaDescriptor.h"

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kWarpgroupRows = 4 * kWarpRows;

PlaneStore::PlaneStore(GpuKernel &kernel, const KernelPlan &plan,
                       tile::StoreOp op, const WarpgroupMma &mma)
    : kernel(kernel), b(kernel.b), ring(std::get<RingPlan>(plan.details)),
      access(kernel, op.getView(), plan.c),
      results(kernel, op, mma, ring.storeWidth % 2 == 0 ? 2 : 1) {}

void PlaneStore::stage(const ThreadSums &sums, int64_t row, const Int &buffer) {
  int64_t plane = ring.storeWidth, columns = kernel.schedule.tileN;
  Int ownColumn = kernel.lane % 4 * 2,
      own = buffer + (kernel.lane / 4 * plane + ownColumn) * 2;
  for (int64_t column : llvm::make_first_range(sums.values.at(row))) {
    if (column % results.vector != 0 || column >= columns)
      continue;
    // The four lanes of a row reach six columns further.
    Int planes = (column + 6) / plane == column / plane
                     ? column / plane
                     : (ownColumn + column) / plane;
    Bool inTile =
        column + 6 < columns ? true : less(ownColumn + column, columns);
    for (int64_t down : {0, 8}) {
      Value packed = results.pack(sums, row + down, column);
      ifThen(b, inTile, [&] {
        kernel.storeShared(packed, own + (planes * ((kWarpRows - 1) * plane) +
                                          (down * plane + column)) *
                                             2);
      });
    }
  }
}

void PlaneStore::copyOut(int64_t row, const Int &buffer) const {
  const Schedule &schedule = kernel.schedule;
  GlobalMemory memory(access, /*written=*/true);
  ViewAccess::Part down =
      access.locate(GemmM, results.firstRow, row, schedule.tileM);
  Int rows =
      access.view.flatExtent(GemmM) % kWarpRows == 0
          ? kWarpRows
          : min(access.length(GemmM) - (results.firstRow + row), kWarpRows);
  for (int64_t column = 0; column < schedule.tileN; column += ring.storeWidth) {
    ViewAccess::Part across =
        access.locate(GemmN, results.firstColumn, column, schedule.tileN);
    memory.copyFromShared(
        kernel.sharedPointer(buffer + column * kWarpRows * 2),
        rows * (ring.storeWidth * 2),
        {down.offset + across.offset, down.valid & across.valid});
  }
}

void PlaneStore::store(const ThreadSums &sums) {
  for (int64_t i = 0; i < ring.storeBuffers; ++i) {
    Int buffer =
        (kernel.wave + (i * ring.consumers - 1) * 4) * ring.storeBufferBytes +
        ring.storeOffset;
    NVVM::CpAsyncBulkWaitGroupOp::create(b, ring.storeBuffers - 1,
                                         b.getUnitAttr());
    syncWarp(b);
    stage(sums, i * kWarpgroupRows, buffer);
    publishShared(b);
    syncWarp(b);
    ifThen(b, electLane(b), [&] { copyOut(i * kWarpgroupRows, buffer); });
    NVVM::CpAsyncBulkCommitGroupOp::create(b);
  }
}
