//===- StagedStore.h - tile.store through shared memory ---------*- C++ -*-===//
//
// A lane of a wgmma holds pairs of columns, too short for efficient stores of
// 16-bit results. So each warp lays its 16 rows out in a buffer of its own, a
// piece at a time, and stores whole rows. No barrier joins the warps.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_STAGEDSTORE_H
#define NN_MLIR_CONVERSION_TILETOGPU_STAGEDSTORE_H

#include "TensorMap.h"
#include "WarpgroupMma.h"

namespace nnmlir {

/// Stores by TMA if there is a `map`, and else by the lanes.
void storeStaged(Kernel &kernel, const KernelPlan &plan, tile::StoreOp op,
                 const WarpgroupMma &mma, const ThreadSums &sums,
                 const TensorMap *map);

/// Keeps shared memory alive until TMA has read it.
void finishStagedStores(Kernel &kernel);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_STAGEDSTORE_H
