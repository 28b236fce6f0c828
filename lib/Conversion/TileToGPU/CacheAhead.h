//===- CacheAhead.h - Steps that reach the L2 cache early -------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_CACHEAHEAD_H
#define NN_MLIR_CONVERSION_TILETOGPU_CACHEAHEAD_H

#include "OperandLoads.h"

namespace nnmlir {

/// What one thread does at the step at `k`. `loads` are those of A and B, or
/// none where threads gather.
void cacheAhead(GpuKernel &kernel, tile::PipelineOp pipeline,
                const KernelPlan &plan, llvm::ArrayRef<OperandLoads> loads,
                const Int &k);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_CACHEAHEAD_H
