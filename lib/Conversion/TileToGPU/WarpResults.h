//===- WarpResults.h - Results in the lanes that summed them ----*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_WARPRESULTS_H
#define NN_MLIR_CONVERSION_TILETOGPU_WARPRESULTS_H

#include "Epilogue.h"
#include "WarpgroupMma.h"

#include <deque>

namespace nnmlir {

/// The epilogue of one warp of a ring, whose lanes load their own elements of
/// its tensors. Make it before the tile's products: it starts to load those
/// that only the row decides.
class WarpResults {
public:
  WarpResults(GpuKernel &kernel, tile::StoreOp op, const WarpgroupMma &mma,
              int64_t vector);

  /// The results of `vector` neighbours in a row, from the thread's own.
  mlir::Value pack(const ThreadSums &sums, int64_t row, int64_t column);

  /// Where the warp's sums start in the result.
  const Int firstRow, firstColumn;
  const int64_t vector;

private:
  ThreadEpilogue epilogue;
  std::deque<FusedOperand> operands;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_WARPRESULTS_H
