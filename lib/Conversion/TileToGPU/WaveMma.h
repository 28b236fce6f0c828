//===- WaveMma.h - tile.mma by waves ----------------------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_WAVEMMA_H
#define NN_MLIR_CONVERSION_TILETOGPU_WAVEMMA_H

#include "DirectStore.h"
#include "Utils/Multiplier.h"

namespace nnmlir {

/// One wave's share of the products of a tile. It reads operands from shared
/// memory a slice at a time, as WavePlan describes.
class WaveMma {
public:
  WaveMma(GpuKernel &kernel, const KernelPlan &plan);

  Values zeroSums() const;
  /// The words of A and then of B, from the stage at an offset in shared
  /// memory.
  Values read(int64_t slice, const Int &stage) const;
  void multiply(mlir::ValueRange operands, Values &sums) const;
  ThreadSums locate(mlir::ValueRange sums) const;

  /// Some of the instructions that lie side by side along A (side 0) or B.
  struct Repeats {
    int64_t first, count;
  };
  /// The two above, for a part of the wave's share.
  Values read(size_t side, Repeats repeats, int64_t slice,
              const Int &stage) const;
  void multiply(mlir::ValueRange operands, Repeats ofA, Repeats ofB,
                int64_t slice, Values &sums) const;

private:
  struct Side {
    const SidePlan *plan;
    const Fragment *fragment;
    /// The rows that one instruction takes, and those of them that a lane
    /// reads.
    int64_t rows;
    std::vector<int64_t> laneRows;
    BitMap rowOfWave;
    int64_t offsetInStage;
    /// Where the lane reads, for each tap of a halo.
    llvm::SmallVector<SwizzledOffset, 1> shared;
  };
  SwizzledOffset locateReads(const Side &side, int64_t tap) const;
  Values readColumns(const Side &side, Repeats repeats, int64_t slice,
                     const Int &stage) const;

  GpuKernel &kernel;
  const Instruction &instruction;
  const WavePlan &plan;
  std::array<Side, 2> sides;
  Multiplier multiplier;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_WAVEMMA_H
