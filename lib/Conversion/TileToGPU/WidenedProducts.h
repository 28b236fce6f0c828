//===- WidenedProducts.h - From rows of fp8 to wgmma ------------*- C++ -*-===//
//
// Hopper's wgmma for fp8 keeps fewer bits of a sum than f32 has. But f16 holds
// every fp8 exactly, so the threads that multiply widen their fragments of A.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_WIDENEDPRODUCTS_H
#define NN_MLIR_CONVERSION_TILETOGPU_WIDENEDPRODUCTS_H

#include "WarpgroupMma.h"

namespace nnmlir {

/// Issues the products of the buffers at two offsets in shared memory.
Values multiplyWidened(GpuKernel &kernel, const KernelPlan &plan,
                       const WarpgroupMma &mma, const Int &bufferA,
                       const Int &bufferB, mlir::ValueRange sums);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_WIDENEDPRODUCTS_H
