//===- SumPlan.h - The parts of a split reduction ---------------*- C++ -*-===//
//
// Each part writes its sums to the workspace as a tile's lanes hold them, and a
// second kernel adds them up. Where the lanes lie across the result, as they do
// for a weight gradient whose taps are innermost, that kernel transposes.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_SUMPLAN_H
#define NN_MLIR_SCHEDULE_SUMPLAN_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Target/Chip.h"

namespace nnmlir {

/// A part is a sequence of matrices, which the result has by columns.
struct Transposition {
  /// A workgroup has threads for each row.
  static constexpr int64_t kMostRows = 128;
  int64_t rows = 1, columns = 1;
};

/// Orders of the axes of C but for gemmK, the slowest first.
struct SumOrder {
  /// As they lie in memory, but the last is the innermost of its side, along
  /// which a tile's lanes store.
  std::vector<size_t> ofParts;
  /// That in which the second kernel stores.
  std::vector<size_t> ofResult;
  Transposition transposition;
};
SumOrder orderSums(const View &c);

/// The workspace. It is dense, with a dimension for the part, which is a new
/// last axis, and then those of SumOrder::ofParts.
View partialSumsView(const Gemm &gemm, int64_t splits);

/// The view with just these axes, all as gemmN.
View flatView(const View &view, const std::vector<size_t> &order);

/// The second kernel.
struct SumPlan {
  Transposition transposition;
  /// The elements of a load and of a store.
  int64_t loaded = 1, stored = 1;
  /// The loads that a workgroup has side by side in each row.
  int64_t abreast = 1;
  /// Threads that share a load's elements, each taking some of the parts.
  int64_t sharers = 1;
  int64_t threads = 0, workgroups = 1;

  /// Those of a workgroup.
  int64_t results() const { return transposition.rows * abreast * loaded; }
  int64_t sharedBytes() const {
    return sharers * transposition.rows > 1 ? sharers * results() * 4 : 0;
  }
};

SumPlan planSum(const View &flatResult, Transposition transposition,
                int64_t splits, const Chip &chip);
/// The same from a GEMM's C.
SumPlan planSum(const View &c, int64_t splits, const Chip &chip);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_SUMPLAN_H
