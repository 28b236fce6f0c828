//===- StagedStore.cpp - tile.store through shared memory -----------------===//

#include "StagedStore.h"
#include "GlobalMemory.h"
#include "Words.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

static constexpr int64_t kChunkBytes = 16, kChunkColumns = 8;

namespace {

class StagedStore {
public:
  StagedStore(Kernel &kernel, const KernelPlan &plan, tile::StoreOp op,
              const WarpgroupMma &mma, const ThreadSums &sums)
      : kernel(kernel), b(kernel.b), ring(std::get<RingPlan>(plan.details)),
        sums(sums),
        access(kernel, op.getView().getDefiningOp<tile::ViewOp>(), plan.c),
        type(op.getView().getType().getElementType()),
        offsetOfRow(swizzledRows(kWarpRows, ring.storeWidth * 2)),
        buffers((kernel.wave - 4) *
                    (ring.storeBuffers * ring.storeBufferBytes) +
                ring.storeOffset),
        firstRow(kernel.index(op.getRow()) + mma.warpRow()),
        firstColumn(kernel.index(op.getColumn()) + mma.warpColumn()),
        rows(kernel.schedule.tileM / kernel.schedule.wavesM),
        columns(kernel.schedule.tileN / kernel.schedule.wavesN),
        rowStep(plan.instruction->m) {}

  void byTma(const TensorMap &map);
  void byLanes();

private:
  void stage(int64_t row, int64_t column, const Int &buffer);
  void syncWarp() { NVVM::SyncWarpOp::create(b, Int(-1).as(b, 32)); }

  Kernel &kernel;
  Emitter &b;
  const RingPlan &ring;
  const ThreadSums &sums;
  ViewAccess access;
  Type type;
  BitMap offsetOfRow;
  Int buffers, firstRow, firstColumn;
  int64_t rows, columns, rowStep;
};

} // namespace

/// One stmatrix takes 16 columns as four 8x8 blocks. Each lane gives two
/// elements of every block, and the address of one block's row.
void StagedStore::stage(int64_t row, int64_t column, const Int &buffer) {
  SwizzledOffset offset =
      kernel.swizzledOfThread(BitMap(offsetOfRow).append(2, kChunkBytes));
  auto shape = NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8);
  for (int64_t j = 0; j < ring.storeWidth; j += 16) {
    Values blocks;
    for (int64_t across : {column + j, column + j + 8})
      for (int64_t down : {row, row + 8})
        blocks.push_back(roundAndPack(b,
                                      {sums.values.at(down).at(across),
                                       sums.values.at(down).at(across + 1)},
                                      type));
    NVVM::StMatrixOp::create(b, kernel.sharedPointer(offset.at(buffer, j * 2)),
                             blocks, NVVM::MMALayout::row, shape,
                             NVVM::LdStMatrixEltType::B16);
  }
}

void StagedStore::byTma(const TensorMap &map) {
  int64_t piece = 0;
  for (int64_t row = 0; row < rows; row += rowStep)
    for (int64_t column = 0; column < columns; column += ring.storeWidth) {
      Int buffer =
          buffers + piece++ % ring.storeBuffers * ring.storeBufferBytes;
      NVVM::CpAsyncBulkWaitGroupOp::create(b, ring.storeBuffers - 1,
                                           b.getUnitAttr());
      syncWarp();
      stage(row, column, buffer);
      NVVM::FenceProxyOp::create(
          b, NVVM::ProxyKind::async_shared,
          NVVM::SharedSpaceAttr::get(b.getContext(),
                                     NVVM::SharedSpace::shared_cta));
      syncWarp();

      // An axis of extent 1 has no dimension whose end would drop the box.
      Bool inside = within(firstRow + row, access.length(AxisRole::GemmM));
      ViewAccess::Coordinates coordinates = access.batch();
      access.decode(AxisRole::GemmM, firstRow + row, coordinates);
      access.decode(AxisRole::GemmN, firstColumn + column, coordinates);
      ifThen(b, electLane(b) & inside, [&] { map.store(coordinates, buffer); });
      NVVM::CpAsyncBulkCommitGroupOp::create(b);
    }
}

void StagedStore::byLanes() {
  GlobalMemory memory(access, /*written=*/true);
  int64_t across = ring.storeWidth / kChunkColumns,
          down = kernel.chip.waveSize / across;
  SwizzledOffset offset = kernel.swizzledOfThread(
      BitMap::scale(across, kChunkBytes)
          .append(BitMap::scale(down).then(offsetOfRow)));
  Int ownRow = firstRow + kernel.lane / across,
      ownColumn = firstColumn + kernel.lane % across * kChunkColumns;
  for (int64_t row = 0; row < rows; row += rowStep) {
    SmallVector<ViewAccess::Part> lines;
    for (int64_t i = 0; i < kWarpRows; i += down)
      lines.push_back(access.locate(AxisRole::GemmM, ownRow, row + i,
                                    kernel.schedule.tileM));
    for (int64_t column = 0; column < columns; column += ring.storeWidth) {
      syncWarp();
      stage(row, column, buffers);
      syncWarp();
      ViewAccess::Part part = access.locate(AxisRole::GemmN, ownColumn, column,
                                            kernel.schedule.tileN);
      Values chunks;
      for (int64_t i = 0; i < kWarpRows; i += down)
        chunks.push_back(kernel.loadShared(rawType(b, kChunkBytes),
                                           offset.at(buffers, offsetOfRow(i))));
      for (auto [line, chunk] : llvm::zip(lines, chunks)) {
        Bool valid = line.valid & part.valid & access.meet(line, part);
        memory.store(chunk, {line.offset + part.offset, valid});
      }
    }
  }
}

void nnmlir::storeStaged(Kernel &kernel, const KernelPlan &plan,
                         tile::StoreOp op, const WarpgroupMma &mma,
                         const ThreadSums &sums, const TensorMap *map) {
  StagedStore store(kernel, plan, op, mma, sums);
  if (map)
    store.byTma(*map);
  else
    store.byLanes();
}

void nnmlir::finishStagedStores(Kernel &kernel) {
  NVVM::CpAsyncBulkWaitGroupOp::create(kernel.b, 0, kernel.b.getUnitAttr());
}
