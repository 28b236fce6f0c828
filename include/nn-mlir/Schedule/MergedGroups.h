//===- MergedGroups.h - Small groups as fewer, wider ones -------*- C++ -*-===//
//
// A pack's block-diagonal filter (see PackedGroups.h) can also lie in the
// workspace, zeros and all. Its groups then are one wide group of an ordinary
// convolution, which every kind of tile serves. A small kernel spreads the
// filter before the product, or keeps the diagonal of its gradient after it.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_MERGEDGROUPS_H
#define NN_MLIR_SCHEDULE_MERGEDGROUPS_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/Schedule.h"

namespace nnmlir {

/// Where a filter's elements lie in its merged form: at the same indices, but
/// that a row's columns start after those of the groups before it in its pack.
struct FilterBlocks {
  /// Among A, B and C.
  size_t operand = 0;
  /// The dimension that runs through all the groups, and the one that has the
  /// other channels of one group.
  size_t rowDim = 0, columnDim = 0;
  /// Of one group.
  int64_t rows = 1, columns = 1;
  /// In a pack.
  int64_t groups = 1;

  bool isResult() const { return operand == 2; }
  template <typename Integer>
  Integer firstColumn(const Integer &row) const {
    return row / rows % groups * columns;
  }
};

struct MergedGroups {
  /// Its filter is dense, with the dimensions in the order of the original's
  /// strides.
  Gemm gemm;
  FilterBlocks blocks;

  /// Whether pack=1 would copy the filter, which the merging kernel then does.
  bool packsFilter() const;
};

/// The same product with `count` (above 1) groups made one, or why there is
/// none. The last may run past the end of the channels; its filter is whole.
Result<MergedGroups> mergeGroups(const Gemm &gemm, int64_t count);

/// What a schedule with merge=1 asks of that product.
Schedule afterMerging(Schedule schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_MERGEDGROUPS_H
