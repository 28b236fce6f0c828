//===- ThreadCopy.h - tile.copy by the threads ------------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_THREADCOPY_H
#define NN_MLIR_CONVERSION_TILETOGPU_THREADCOPY_H

#include "GlobalMemory.h"
#include "TapMask.h"

namespace nnmlir {

/// One thread's share of an operand's copies, for one tile of the result.
class ThreadCopy {
public:
  /// Computes what stays the same from step to step.
  ThreadCopy(GpuKernel &kernel, tile::CopyOp op, const View &view,
             AxisRole role, const SidePlan &side);

  /// Starts the loads of the step at column `k`, which may be past the end.
  /// Where strips overlap, the last value is no load but their keptBits.
  Values load(const Int &k) const;
  /// Writes what `load` gave to the buffer at an offset in shared memory.
  /// The plan must have one tile, and no loads together.
  void write(mlir::ValueRange loaded, const Int &buffer) const;
  /// Writes `loaded`, and replaces it with the step at `k`, a few registers at
  /// a time. Calls `pause` wherever every load that has been waited for is in
  /// flight again.
  void refill(Values &loaded, const Int &k, const Int &buffer,
              llvm::function_ref<void()> pause) const;
  /// Loads and writes at once, with no registers in between.
  void copyAsync(const Int &k, const Int &buffer) const;

private:
  /// `i` and `j` are positions in the plan's rows and columns. With strips, `j`
  /// counts a strip's loads.
  using Visitor = llvm::function_ref<void(
      const GlobalMemory &, const GlobalMemory::Place &, size_t i, size_t j)>;
  void forEachLoad(const Int &k, int64_t tile, Visitor visit) const;
  mlir::Value load(const GlobalMemory &memory, const GlobalMemory::Place &place,
                   size_t j) const;
  /// `kept` is what keptBits gave for the step.
  void writeStrip(mlir::ValueRange loaded, const Int &kept, const Int &buffer,
                  size_t i) const;
  Piece pieceOf(mlir::ValueRange words, size_t i) const;
  void writeRun(mlir::ValueRange words, const Int &buffer, size_t i,
                size_t j) const;
  struct Column : ViewAccess::Part {
    TapMask::Words shifts;
    /// With strips, the place along the line.
    Int pixel;
  };
  /// Whether a column's strip is the last of its line, and so steps back.
  Bool stepsBack(const Column &column) const;
  /// 0 where the thread's strip of a step does, and otherwise all ones.
  Int keptBits(const Int &k) const;
  Column locateColumn(const Int &start, int64_t shift, bool isUniform) const;
  llvm::SmallVector<Column, 4> locateStrip(Column first) const;
  void refillStrips(Values &loaded, const Int &k, const Int &buffer,
                    llvm::function_ref<void()> pause) const;
  Int sharedOffset(const Int &buffer, size_t i, size_t j) const;

  GpuKernel &kernel;
  ViewAccess access;
  TapMask taps;
  const CopyPlan &plan;
  const std::optional<Strips> &strips;
  int64_t bytes, tileBytes;
  /// The role that the operand lacks, which a halo gives to a filter's taps.
  AxisRole tapRole;
  /// The extent of one load.
  int64_t loadRows, loadColumns;
  /// From a row of the tile, and a column, to its offset in shared memory.
  BitMap offsetOfPlace, offsetOfColumn;
  SwizzledOffset shared;
  Int ownColumn;
  std::optional<Int> reversal;
  llvm::SmallVector<ViewAccess::Part> rows;
  /// Per row, if masks stand in for the checks.
  llvm::SmallVector<TapMask::Words> masks;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_THREADCOPY_H
