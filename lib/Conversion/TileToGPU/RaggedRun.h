//===- RaggedRun.h - Bytes that need not start with a chunk -----*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_RAGGEDRUN_H
#define NN_MLIR_CONVERSION_TILETOGPU_RAGGEDRUN_H

#include "nn-mlir/Dialect/Utils/Expr.h"
#include "nn-mlir/Target/Chip.h"

namespace nnmlir {

/// A range of offsets: its whole chunks, and the ends that they leave.
struct RaggedRun {
  RaggedRun(const Int &begin, const Int &end)
      : begin(begin),
        chunksBegin(min((begin + (kChunkBytes - 1)) & -kChunkBytes, end)),
        chunksEnd(max(end & -kChunkBytes, chunksBegin)) {}

  /// The offset so far into the two ends together, which may be past the run.
  Int inEnds(const Int &bytes) const {
    Int offset = begin + bytes;
    return select(less(offset, chunksBegin), offset,
                  offset + (chunksEnd - chunksBegin));
  }

  Int begin, chunksBegin, chunksEnd;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_RAGGEDRUN_H
