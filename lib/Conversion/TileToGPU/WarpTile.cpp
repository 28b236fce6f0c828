//===- WarpTile.cpp - A warp's share of a staged store --------------------===//

#include "WarpTile.h"

using namespace mlir;
using namespace nnmlir;

WarpTile::WarpTile(GpuKernel &kernel, const RingPlan &ring, const Int &row,
                   const Int &column)
    : along(ring.storeSide), width(ring.storeWidth),
      elementBytes(ring.storeElementBytes), columns(ring.storeColumns),
      run(2 * ring.b.phases), rowOfQuad(BitMap::scale(8, ring.a.phases)),
      ownRows{0, ring.a.phases > 1 ? 1 : 8},
      firstRow(row + kernel.wave % 4 * (kWarpRows * ring.a.phases)),
      firstColumn(column),
      firstLine(isTransposed()
                    ? column + kernel.wave % (columns / kWarpRows) * kWarpRows
                    : firstRow),
      firstElement(isTransposed()
                       ? row + kernel.wave % 4 / (columns / kWarpRows) * width
                       : column),
      offsetOfLine(swizzledRows(kWarpRows, width * elementBytes)) {
  const Schedule &schedule = kernel.schedule;
  int64_t rows = kWarpRows * ring.a.phases;
  for (int64_t block = 0; block < schedule.waveRows(/*ofA=*/true);
       block += 4 * rows * width / columns)
    for (int64_t i = block; i < block + rows; i += kWarpRows)
      for (int64_t j = 0; j < schedule.waveRows(/*ofA=*/false); j += columns)
        pieces.push_back({i, j});
}

SwizzledOffset WarpTile::chunkOfLane(GpuKernel &kernel) const {
  return kernel.swizzledOfThread(
      BitMap::scale(across(), kChunkBytes)
          .append(BitMap::scale(down()).then(offsetOfLine)));
}

SwizzledOffset WarpTile::runOfLane(GpuKernel &kernel) const {
  return kernel.swizzledOfThread(BitMap::scale(4, run * elementBytes)
                                     .append(rowOfQuad.then(offsetOfLine)));
}

/// The four blocks are two rows of blocks, then two columns.
Value WarpTile::matrixRowOfLane(GpuKernel &kernel, const Int &buffer,
                                int64_t column) const {
  if (!isTransposed())
    return kernel.sharedPointer(
        kernel
            .swizzledOfThread(BitMap(rowOfQuad)
                                  .append(2, ownRows[1])
                                  .then(offsetOfLine)
                                  .append(2, kChunkBytes))
            .at(buffer, column * 2));
  BitMap ofThread = BitMap::scale(8)
                        .then(offsetOfLine)
                        .append(2, kChunkBytes)
                        .append(2, offsetOfLine(8))
                        .append(4, 2 * kChunkBytes);
  int64_t lineBytes = width * 2;
  return kernel.sharedPointer(kernel.swizzledOfThread(ofThread).at(
      buffer - kernel.wave % 4 * (kWarpRows * lineBytes), column * lineBytes));
}

void WarpTile::synchronize(GpuKernel &kernel) const {
  Emitter &b = kernel.b;
  syncWarp(b);
  // The first warpgroup produces, so barrier 0 stays the workgroup's.
  if (isTransposed())
    namedBarrier(b, kernel.wave / 4, kWarpgroupThreads);
}
