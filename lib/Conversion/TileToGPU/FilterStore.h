//===- FilterStore.h - tile.store of whole runs of filters ------*- C++ -*-===//
//
// In NCHW a filter's taps are innermost, and a warp of a window has only a line
// of them. Its lanes would write each sector of memory about ten times, in
// parts. But a tile with all the taps of its channels has one run of each
// filter. So the team lays a few filters at a time out in shared memory, and
// stores them in chunks.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_FILTERSTORE_H
#define NN_MLIR_CONVERSION_TILETOGPU_FILTERSTORE_H

#include "DirectStore.h"

namespace nnmlir {

void storeFilters(GpuKernel &kernel, const KernelPlan &plan, tile::StoreOp op,
                  const ThreadSums &sums);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_FILTERSTORE_H
