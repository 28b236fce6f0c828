//===- DiagonalKernel.h - What the kernels of diagonals share ---*- C++ -*-===//
//
// See DiagonalPlan.h for the idea.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_DIAGONALKERNEL_H
#define NN_MLIR_CONVERSION_TILETOGPU_DIAGONALKERNEL_H

#include "DepthwiseKernel.h"
#include "Utils/Multiplier.h"

namespace nnmlir {

class DiagonalKernel : public DepthwiseKernel {
public:
  DiagonalKernel(GpuKernel &kernel, const KernelPlan &plan, tile::DirectOp op);

  /// Where the pixels of a step start. Between two tiles, the row is past the
  /// last.
  PerSide<Int> startOf(const Int &step) const;
  /// The same for the pixel that has a number among those of the step.
  PerSide<Int> pixelOf(const PerSide<Int> &start, const Int &number) const;
  Bool exists(const PerSide<Int> &pixel) const;

  struct Step {
    Int number, stageBytes;
    /// The state has a *turn* for each row of pixels that a step reaches. This
    /// gives the turn of the row that was begun so many steps ago.
    int64_t turnOf(int64_t lag) const { return (turn + turns - lag) % turns; }
    int64_t turn, turns;
  };
  /// Takes the workgroup's steps, and the lag that follows them. `prepare`
  /// runs while the first rows are on their way. `multiply` updates `state`,
  /// after a barrier.
  Values
  forEachStep(mlir::ValueRange state, llvm::function_ref<void()> prepare,
              llvm::function_ref<void(const Step &, Values &)> multiply) const;
  /// Stores a row of results from shared memory, if the workgroup owns it.
  void storeRow(const Int &step, const Int &offsetBytes) const;

  /// The number of one of the warp's pixels.
  Int numberOf(const Int &pixel) const {
    return sharer * plan.warpPixels() + pixel;
  }
  /// Where the warp's channels of a pixel are in a row of results, or of their
  /// gradient.
  Int pixelBytes(const Int &pixel) const {
    return bytesIn(plan.pixelRow, 0, numberOf(pixel));
  }
  /// The same for a column of its window, in a row of the image. Past the
  /// tile's last pixel, this repeats the first ones.
  Int windowBytes(const Int &pixel, const Int &column) const;
  /// Calls `use` for each row of the filter that reads a row of a step, with
  /// its rank and its part of the lag.
  void forEachRank(int64_t row,
                   llvm::function_ref<void(int64_t, int64_t)> use) const;

  const DiagonalPlan &plan;
  const Multiplier multiplier;
  /// The warp's first channel in the tile, and its place among those that have
  /// it.
  const Int channel, sharer;
  /// The workgroup's steps.
  Int begin, end;

private:
  /// Calls `copy` for each of the thread's chunks of a row of a view: with
  /// whether the row has it, and where it is in both memories.
  using ChunkCopy =
      llvm::function_ref<void(const GlobalMemory &, const Bool &, const Int &,
                              const GlobalMemory::Place &)>;
  void forEachChunk(size_t view, const PerSide<Int> &start, const Bool &active,
                    ChunkCopy copy) const;
  Int bytesIn(const DiagonalRow &row, const Int &image,
              const Int &column) const {
    return row.bytesTo(image, column, channel / kChunkChannels) +
           channel % kChunkChannels * 2;
  }
  void load(const Int &step, const Int &stage) const;

  const Divisor stepsPerTile, tilesOfImages;
};

/// The forward pass or the data gradient, and the weight gradient.
void emitDiagonalResults(const DiagonalKernel &diagonals);
void emitDiagonalTaps(const DiagonalKernel &diagonals);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_DIAGONALKERNEL_H
