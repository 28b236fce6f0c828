//===- RowStore.h - tile.store through rows of planes -----------*- C++ -*-===//
//
// Schedule/PickPlan.h has the idea.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_ROWSTORE_H
#define NN_MLIR_CONVERSION_TILETOGPU_ROWSTORE_H

#include "DirectStore.h"
#include "GlobalMemory.h"
#include "TileRows.h"

namespace nnmlir {

/// The store of one tile.
class RowStore {
public:
  RowStore(GpuKernel &kernel, const KernelPlan &plan, tile::StoreOp op);

  /// Writes a thread's results to the rows, and marks them.
  void stage(const ThreadSums &sums) const;
  /// Stores one warp's share of the channels.
  void drain(const Int &warp) const;
  /// Readies a warp's marks for a tile.
  static void clearMarks(GpuKernel &kernel, const RingPlan &ring,
                         const Int &warp);

private:
  /// The same chunk of the rows from some channel of the tile on.
  struct Chunks {
    /// Of the first, in shared memory and in the tensor.
    Int sharedBytes, globalBytes;
    /// Its channel in the tensor.
    Int channel;
    /// A bit for each element of the chunk before, and of this one.
    Int marks;
  };
  Chunks locate(const Int &warp, const Int &number, const Int &channel) const;
  /// The marks of one of them.
  Int marksOf(const Chunks &chunks, const Int &channel) const;
  void storeWhole(const Chunks &chunks, int64_t count) const;
  void storePieces(const Chunks &chunks, int64_t count) const;

  GpuKernel &kernel;
  Emitter &b;
  tile::StoreOp op;
  const RingPlan &ring;
  const PlaneRows &plan;
  TileRows rows;
  GlobalMemory memory;
  /// Of an element, and the marks of a whole chunk.
  int64_t bytes, whole;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_ROWSTORE_H
