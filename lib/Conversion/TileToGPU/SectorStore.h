//===- SectorStore.h - tile.store in whole sectors --------------*- C++ -*-===//
//
// Schedule/SectorPlan.h has the layout.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_SECTORSTORE_H
#define NN_MLIR_CONVERSION_TILETOGPU_SECTORSTORE_H

#include "WarpResults.h"

namespace nnmlir {

/// The store of one tile. Make it before the tile's products.
class SectorStore {
public:
  SectorStore(GpuKernel &kernel, const KernelPlan &plan, tile::StoreOp op,
              const WarpgroupMma &mma);
  void store(const ThreadSums &sums);

private:
  /// A column's plane, and the bytes that the result has before it in that.
  struct Column {
    Int plane, inPlaneBytes;
    Bool exists;
  };
  Column locate(const Int &inWarp) const;
  Int placeOf(const Column &column) const {
    return (column.plane - first.plane) * plan.planePitchBytes +
           column.inPlaneBytes + planePlace;
  }
  /// Between two places. In the result, a place is `offsetBytes` further on.
  struct Run {
    Int begin, end, offsetBytes;
  };
  Run runOf(const Int &number) const;
  void writeTable() const;

  /// These take so many rows from `row` as the plan says.
  void stage(const ThreadSums &sums, int64_t row);
  void storeWhole(int64_t row, const Int &chunk) const;
  void storeEnds(int64_t row, const Run &run) const;

  GpuKernel &kernel;
  Emitter &b;
  const SectorPlan &plan;
  ViewAccess access;
  WarpResults results;
  int64_t bytes, columns;
  Int table, rows;
  /// The warp's first column, and the one after its last.
  Column first, last;
  /// Where the first plane starts, which is mostly before the buffer.
  Int planePlace;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_SECTORSTORE_H
