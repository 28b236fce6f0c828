//===- DirectStore.h - tile.store straight from registers -------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_DIRECTSTORE_H
#define NN_MLIR_CONVERSION_TILETOGPU_DIRECTSTORE_H

#include "GpuKernel.h"

#include <map>

namespace nnmlir {

/// The sums that one thread holds: every pairing of some rows and columns.
struct ThreadSums {
  /// The thread's own offset in the tile.
  Int row, column;
  /// By row and then column, from that offset.
  std::map<int64_t, std::map<int64_t, mlir::Value>> values;
  /// The columns are those of a block of this width, which starts at a multiple
  /// of it, and each thread has the same ones of every period.
  int64_t blockColumns = 1, period = 8;
};

/// Stores up to `vector` sums at a time along `side`; the thread must hold its
/// sums in aligned runs of that many. Along gemmN, the vectors of so many
/// `rows` lie end to end, and make one store.
void storeDirect(GpuKernel &kernel, tile::StoreOp op, const ThreadSums &sums,
                 AxisRole side, int64_t vector, int64_t rows = 1);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_DIRECTSTORE_H
