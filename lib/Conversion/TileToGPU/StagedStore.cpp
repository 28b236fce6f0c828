//===- StagedStore.cpp - tile.store through shared memory -----------------===//

#include "StagedStore.h"
#include "FilledStore.h"
#include "MBarrier.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

/// What a consumer has left beside its sums and its addresses.
static int64_t spareRegisters(const Schedule &schedule, const RingPlan &ring) {
  int64_t sums = schedule.tileM * schedule.tileN /
                 (schedule.wavesM * schedule.wavesN * kWarpgroupThreads);
  // A transposed piece has addresses of its own. So has each lane that loads
  // its own words, and each piece of a line that phases pad.
  int64_t addresses = ring.storeSide == AxisRole::GemmM ||
                              ring.storeElementBytes == 4 ||
                              ring.stagesPhasesOfA()
                          ? sums / 4
                          : 0;
  return ring.usableRegisters() - sums - addresses - schedule.indexBits;
}

StagedStore::StagedStore(GpuKernel &kernel, const KernelPlan &plan,
                         tile::StoreOp op, const WarpgroupMma &mma)
    : kernel(kernel), b(kernel.b), ring(std::get<RingPlan>(plan.details)),
      op(op), access(kernel, op.getView(), plan.c),
      epilogue(kernel, op, op.getView().getType().getElementType()),
      buffers((kernel.wave - 4) * ring.storeBufferBytes + ring.storeOffset),
      tile(kernel, ring, kernel.index(op.getRow()) + mma.row(),
           kernel.index(op.getColumn()) + mma.column()),
      operands(kernel, op, tile, spareRegisters(kernel.schedule, ring)) {}

/// One stmatrix takes 16 columns as four 8x8 blocks. Each lane gives two
/// elements of every block, and the address of one block's row. Lanes that hold
/// more than a word write them on their own.
void StagedStore::stage(const ThreadSums &sums, size_t piece,
                        const Int &buffer) {
  operands.distribute(piece, buffer);
  auto result = [&](int64_t row, int64_t column) {
    auto [i, j] = tile.sumAt(tile.pieces[piece], row, column);
    return epilogue.apply(sums.values.at(i).at(j),
                          operands.elements(row, column));
  };
  if (tile.run * tile.elementBytes > 4) {
    SwizzledOffset own = tile.runOfLane(kernel);
    for (int64_t j = 0; j < tile.width; j += 4 * tile.run)
      for (int64_t row : tile.ownRows) {
        Values results;
        for (int64_t column = j; column < j + tile.run; ++column)
          results.push_back(result(row, column));
        kernel.storeShared(
            epilogue.pack(results),
            own.at(buffer, tile.offsetOfLine(row) ^ j * tile.elementBytes));
      }
    return;
  }
  auto shape = NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8);
  for (int64_t j = 0; j < tile.width; j += 16) {
    Values blocks;
    for (int64_t column : {j, j + 8})
      for (int64_t row : tile.ownRows)
        blocks.push_back(
            epilogue.pack({result(row, column), result(row, column + 1)}));
    NVVM::StMatrixOp::create(b, tile.matrixRowOfLane(kernel, buffer, j), blocks,
                             tile.matrixLayout(), shape,
                             NVVM::LdStMatrixEltType::B16);
  }
}

Int StagedStore::bufferOf(size_t piece) const {
  return buffers + static_cast<int64_t>(piece) % ring.storeBuffers *
                       ring.consumers * 4 * ring.storeBufferBytes;
}

Int StagedStore::firstLineOf(const WarpTile::Piece &piece) const {
  return tile.firstLine + tile.orient(piece.row, piece.column).first;
}

ViewAccess::Coordinates StagedStore::boxOf(const WarpTile::Piece &piece) const {
  ViewAccess::Coordinates coordinates = access.batch();
  access.decode(tile.lineSide(), firstLineOf(piece), coordinates);
  access.decode(tile.along,
                tile.firstElement + tile.orient(piece.row, piece.column).second,
                coordinates);
  return coordinates;
}

void StagedStore::fetch(const TmaDescriptor &map, Value landed) {
  NVVM::CpAsyncBulkWaitGroupOp::create(b, 0, b.getUnitAttr());
  ifThen(b, electLane(b), [&] {
    mbarrier::expect(b, landed, ring.storeBuffers * ring.storeBufferBytes);
    for (auto [number, piece] : llvm::enumerate(tile.pieces))
      map.load(boxOf(piece), bufferOf(number), landed, /*multicast=*/false);
  });
}

void StagedStore::byTma(const ThreadSums &sums, const TmaDescriptor &map) {
  for (auto [number, piece] : llvm::enumerate(tile.pieces)) {
    Int buffer = bufferOf(number);
    if (!kernel.schedule.fetch) {
      NVVM::CpAsyncBulkWaitGroupOp::create(b, ring.storeBuffers - 1,
                                           b.getUnitAttr());
      tile.synchronize(kernel);
    }
    stage(sums, number, buffer);
    publishShared(b);
    tile.synchronize(kernel);

    // An axis of extent 1 has no dimension whose end would drop the box.
    Bool inside = within(firstLineOf(piece), access.length(tile.lineSide()));
    ViewAccess::Coordinates coordinates = boxOf(piece);
    Bool wraps = false;
    if (int64_t run = wrappingRun(access.view, tile.lineSide())) {
      wraps = less(run - kWarpRows,
                   coordinates[access.view.axesOf(tile.lineSide()).back()]);
      ifThen(b, wraps, [&, &piece = piece] { storeLines(piece, buffer); });
    }
    ifThen(b, electLane(b) & inside & !wraps,
           [&] { map.store(coordinates, buffer); });
    NVVM::CpAsyncBulkCommitGroupOp::create(b);
    operands.release(number);
  }
}

/// The lanes lie side by side along the lines, with the widest vectors that the
/// result allows.
void StagedStore::storeLines(const WarpTile::Piece &piece, const Int &buffer) {
  ResultWriter writer(kernel, op, epilogue);
  int64_t vector = writer.vectorAlong(tile.along),
          across = std::min<int64_t>(tile.width / vector, 32),
          down = 32 / across;
  SwizzledOffset offset = kernel.swizzledOfThread(
      BitMap::scale(across, vector * tile.elementBytes)
          .append(BitMap::scale(down).then(tile.offsetOfLine)));
  Int ownLine = tile.firstLine + kernel.lane / across,
      ownElement = tile.firstElement + kernel.lane % across * vector;
  auto [tileLines, tileElements] =
      tile.orient(kernel.schedule.tileM, kernel.schedule.tileN);
  auto [firstLine, firstElement] = tile.orient(piece.row, piece.column);
  SmallVector<ViewAccess::Part> lines;
  for (int64_t i = 0; i < kWarpRows; i += down)
    lines.push_back(
        writer.locate(tile.lineSide(), ownLine, firstLine + i, tileLines));
  for (int64_t j = 0; j < tile.width; j += across * vector) {
    ViewAccess::Part part =
        writer.locate(tile.along, ownElement, firstElement + j, tileElements);
    Values chunks;
    for (int64_t i = 0; i < kWarpRows; i += down)
      chunks.push_back(kernel.loadShared(
          rawType(b, vector * tile.elementBytes),
          offset.at(buffer, tile.offsetOfLine(i) ^ j * tile.elementBytes)));
    for (auto [line, chunk] : llvm::zip(lines, chunks))
      writer.store(chunk, line, part, line.valid);
  }
}

void StagedStore::byLanes(const ThreadSums &sums) {
  std::optional<FilledLines> lines =
      fillLines(viewOf(op.getView()),
                op.getFill().value_or(ArrayRef<int64_t>()), tile.along);
  for (auto [number, piece] : llvm::enumerate(tile.pieces)) {
    tile.synchronize(kernel);
    stage(sums, number, buffers);
    tile.synchronize(kernel);
    if (lines)
      storeFilledLines(kernel, op, epilogue, *lines, tile, piece, buffers);
    else
      storeLines(piece, buffers);
    operands.release(number);
  }
}

void StagedStore::store(const ThreadSums &sums, const TmaDescriptor *map) {
  if (map)
    byTma(sums, *map);
  else
    byLanes(sums);
}

void nnmlir::finishStagedStores(GpuKernel &kernel) {
  NVVM::CpAsyncBulkWaitGroupOp::create(kernel.b, 0, kernel.b.getUnitAttr());
}
