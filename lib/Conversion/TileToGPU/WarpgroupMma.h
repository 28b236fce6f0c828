//===- WarpgroupMma.h - tile.mma by wgmma -----------------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_WARPGROUPMMA_H
#define NN_MLIR_CONVERSION_TILETOGPU_WARPGROUPMMA_H

#include "DirectStore.h"

namespace nnmlir {

/// One warpgroup's share of the products of a tile. Its sums are an LLVM struct
/// per 64 rows.
class WarpgroupMma {
public:
  /// `member` numbers the warpgroup within its team.
  WarpgroupMma(GpuKernel &kernel, const KernelPlan &plan, const Int &member);

  Values zeroSums() const;
  /// Issues the products of the buffers at two offsets in shared memory, and
  /// commits them as one group.
  Values multiply(const Int &bufferA, const Int &bufferB,
                  mlir::ValueRange sums) const;
  /// Only once the products have been waited for.
  ThreadSums locate(mlir::ValueRange sums) const;

  /// Where the warpgroup's sums start in the tile.
  Int row() const { return firstRow; }
  Int column() const { return firstColumn; }

private:
  mlir::Value descriptor(const RingOperand &operand, const Int &start,
                         int64_t row, int64_t k) const;

  GpuKernel &kernel;
  const KernelPlan &plan;
  const RingPlan &ring;
  int64_t rows, columns;
  Int firstRow, firstColumn;
  /// The address of shared memory, in the descriptors' units of 16 bytes.
  Int base;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_WARPGROUPMMA_H
