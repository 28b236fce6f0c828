//===- CopyKernels.h - Kernels that lay a filter out anew -------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_NNTOGPU_COPYKERNELS_H
#define NN_MLIR_CONVERSION_NNTOGPU_COPYKERNELS_H

#include "Host.h"
#include "nn-mlir/Schedule/MergedGroups.h"

namespace nnmlir {

/// Launches a copy between static buffers of one shape.
void launchCopy(Host &host, const Buffer &source, const Buffer &destination);

/// Launches a copy from a filter to its merged form, or for a result back.
void launchBlockCopy(Host &host, const Buffer &filter, const Buffer &merged,
                     const FilterBlocks &blocks);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_NNTOGPU_COPYKERNELS_H
