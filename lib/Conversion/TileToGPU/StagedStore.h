//===- StagedStore.h - tile.store through shared memory ---------*- C++ -*-===//
//
// A lane of a wgmma holds pairs of columns, too short for efficient stores.
// So the sums pass through buffers a piece at a time, and each
// warp stores whole lines from its own. WarpTile.h has the layout.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_STAGEDSTORE_H
#define NN_MLIR_CONVERSION_TILETOGPU_STAGEDSTORE_H

#include "ResultWriter.h"
#include "StagedOperands.h"
#include "TmaDescriptor.h"
#include "WarpgroupMma.h"

namespace nnmlir {

/// The store of one tile. Make it before the tile's products: it starts to load
/// the epilogue's tensors.
class StagedStore {
public:
  StagedStore(GpuKernel &kernel, const KernelPlan &plan, tile::StoreOp op,
              const WarpgroupMma &mma);

  /// Loads a tensor into the buffers, once the last tile has left them. Each
  /// warp of the warpgroup arrives at `landed`.
  void fetch(const TmaDescriptor &map, mlir::Value landed);
  /// Stores by TMA if there is a `map`, and else by the lanes.
  void store(const ThreadSums &sums, const TmaDescriptor *map);

private:
  Int bufferOf(size_t piece) const;
  Int firstLineOf(const WarpTile::Piece &piece) const;
  ViewAccess::Coordinates boxOf(const WarpTile::Piece &piece) const;
  void stage(const ThreadSums &sums, size_t piece, const Int &buffer);
  void storeLines(const WarpTile::Piece &piece, const Int &buffer);
  void byTma(const ThreadSums &sums, const TmaDescriptor &map);
  void byLanes(const ThreadSums &sums);

  GpuKernel &kernel;
  Emitter &b;
  const RingPlan &ring;
  tile::StoreOp op;
  ViewAccess access;
  ThreadEpilogue epilogue;
  Int buffers;
  WarpTile tile;
  StagedOperands operands;
};

/// Keeps shared memory alive until TMA has read it.
void finishStagedStores(GpuKernel &kernel);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_STAGEDSTORE_H
