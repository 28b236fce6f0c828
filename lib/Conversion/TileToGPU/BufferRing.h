//===- BufferRing.h - Buffers that warps fill and empty ---------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_BUFFERRING_H
#define NN_MLIR_CONVERSION_TILETOGPU_BUFFERRING_H

#include "GpuKernel.h"

namespace nnmlir {

/// A place in a ring. A barrier's phase flips each time round.
struct Cursor {
  Int stage, phase;

  static Cursor from(Emitter &b, mlir::ValueRange values) {
    return {{b, values[0]}, {b, values[1]}};
  }
  Values values(Emitter &b) const { return {stage.value(b), phase.value(b)}; }
};

/// The mbarriers of so many buffers: first each one's `full`, then `empty`.
struct BufferRing {
  GpuKernel &kernel;
  int64_t stages, offsetBytes;

  mlir::Value full(const Int &stage) const {
    return kernel.sharedPointer(stage * 8 + offsetBytes);
  }
  mlir::Value empty(const Int &stage) const { return full(stage + stages); }
  /// After so many buffers.
  Cursor at(const Int &count) const {
    return {count % stages, count / stages % 2};
  }
  Cursor next(const Cursor &cursor) const {
    Bool wraps = equal(cursor.stage, stages - 1);
    return {select(wraps, 0, cursor.stage + 1),
            select(wraps, cursor.phase ^ 1, cursor.phase)};
  }
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_BUFFERRING_H
