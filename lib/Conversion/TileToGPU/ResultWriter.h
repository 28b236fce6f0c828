//===- ResultWriter.h - The global stores of a tile.store -------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_RESULTWRITER_H
#define NN_MLIR_CONVERSION_TILETOGPU_RESULTWRITER_H

#include "Epilogue.h"
#include "nn-mlir/Schedule/Fill.h"

namespace nnmlir {

/// Writes results, and what the op's `fill` puts after each.
class ResultWriter {
public:
  ResultWriter(GpuKernel &kernel, tile::StoreOp op,
               const ThreadEpilogue &epilogue);
  ResultWriter(GpuKernel &kernel, tile::StoreOp op,
               const ThreadEpilogue &epilogue, FilledView view);
  ResultWriter(const ResultWriter &) = delete;

  /// The most results that one store can take along a side.
  int64_t vectorAlong(AxisRole side) const {
    return filled.sumsPerAccess(side);
  }
  /// As in ViewAccess, by the position of a sum.
  ViewAccess::Part locate(AxisRole side, const Int &start, int64_t shift,
                          int64_t tileExtent, int64_t run = 1) const;
  /// `valid` stands for that of `row`, of which a guard may have checked some.
  void store(mlir::Value packed, const ViewAccess::Part &row,
             const ViewAccess::Part &column, const Bool &valid) const;

  /// So many results of a sum of 0, packed.
  mlir::Value blanks(int64_t count) const { return pad({}, count); }

  const FilledView filled;
  const ViewAccess access;
  const GlobalMemory memory;

private:
  /// So many elements: each of `packed`, if any, starts a run of `spread`.
  mlir::Value pad(mlir::Value packed, int64_t elements) const;

  Emitter &b;
  /// The result of a sum of 0, as words.
  Values blank;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_RESULTWRITER_H
