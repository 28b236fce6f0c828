//===- WarpgroupMma.h - tile.mma by wgmma -----------------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_WARPGROUPMMA_H
#define NN_MLIR_CONVERSION_TILETOGPU_WARPGROUPMMA_H

#include "DirectStore.h"

namespace nnmlir {

/// One warpgroup's share of the products of a tile. Its sums are an LLVM struct
/// per 64 rows of A, and per phase. The products have B's type.
class WarpgroupMma {
public:
  /// `member` numbers the warpgroup within its team.
  WarpgroupMma(GpuKernel &kernel, const KernelPlan &plan, const Int &member);

  Values zeroSums() const;
  /// Issues the products of the buffers at two offsets in shared memory, and
  /// commits them as one group.
  Values multiply(const Int &bufferA, const Int &bufferB,
                  mlir::ValueRange sums) const;
  /// Of 64 rows: four words of A, which of B's copies they take, and the sums.
  struct Target {
    Values fragment;
    int64_t copy;
    mlir::Value &sums;
  };
  /// Adds a product to each, as one group, with B from a column of the step.
  void multiply(int64_t k, const Int &bufferB,
                llvm::ArrayRef<Target> targets) const;
  /// Each such group holds its words until it is waited for. This waits until
  /// there is room for more.
  void awaitFragments() const;
  /// Only once the products have been waited for.
  ThreadSums locate(mlir::ValueRange sums) const;
  /// The side along which a thread best stores its sums, and how many of them
  /// are neighbours there.
  std::pair<AxisRole, int64_t> longestRun() const;

  /// Where the warpgroup's sums start in the tile.
  Int row() const { return firstRow; }
  Int column() const { return firstColumn; }
  /// A thread has two of each 64 rows. This gives each from its first.
  int64_t ownRow(int64_t number) const;

private:
  Int startOf(const RingOperand &operand, const Int &first,
              const Int &buffer) const;
  mlir::Value descriptor(const RingOperand &operand, const Int &start,
                         int64_t row, int64_t k) const;

  GpuKernel &kernel;
  const KernelPlan &plan;
  const RingPlan &ring;
  /// Of the operands in shared memory, which phases multiply.
  int64_t rows, columns;
  Int firstRow, firstColumn;
  /// The address of shared memory, in the descriptors' units of 16 bytes.
  Int base;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_WARPGROUPMMA_H
