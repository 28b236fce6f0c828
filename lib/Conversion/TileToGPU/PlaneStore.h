//===- PlaneStore.h - tile.store of whole planes ----------------*- C++ -*-===//
//
// A small plane in NCHW seldom ends with a sector of memory, and stores that
// share a sector take over twice as long. But the planes of a warp's 16
// channels lie end to end. So a tile takes whole planes, each warp lays its own
// out in shared memory as they lie in the result, and TMA copies them at once.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_PLANESTORE_H
#define NN_MLIR_CONVERSION_TILETOGPU_PLANESTORE_H

#include "WarpResults.h"

namespace nnmlir {

/// The store of one tile. Make it before the tile's products: it starts to load
/// the epilogue's tensors.
class PlaneStore {
public:
  PlaneStore(GpuKernel &kernel, const KernelPlan &plan, tile::StoreOp op,
             const WarpgroupMma &mma);
  void store(const ThreadSums &sums);

private:
  /// These take the warp's 16 rows from `row`.
  void stage(const ThreadSums &sums, int64_t row, const Int &buffer);
  void copyOut(int64_t row, const Int &buffer) const;

  GpuKernel &kernel;
  Emitter &b;
  const RingPlan &ring;
  ViewAccess access;
  WarpResults results;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_PLANESTORE_H
